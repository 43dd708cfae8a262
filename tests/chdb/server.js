// node server.js FOLDER PORT: just enough of ClickHouse's HTTP interface, on loopback, around the
// chdb package that is installed in FOLDER.
"use strict";
/* eslint-env node */
const fs = require("fs");
const http = require("http");
const zlib = require("zlib");

const [folder, port] = process.argv.slice(2);
const { Session } = require(`${folder}/node_modules/chdb`);
const session = new Session("data");
session.query("SET output_format_json_quote_64bit_integers = 0");

function answer(request, body) {
    const insert = new URL(request.url, "http://127.0.0.1").searchParams.get("query");
    if (!insert) {
        const [, sql, format] = /^([^]*?)(?: FORMAT (\w+))?$/.exec(body.toString());
        return session.query(sql, format || "TabSeparated");
    }
    fs.writeFileSync("rows", zlib.gunzipSync(body));
    return session.query(insert.replace(" FORMAT ", " FROM INFILE 'rows' FORMAT "));
}

http.createServer((request, response) => {
    const parts = [];
    request.on("data", (part) => parts.push(part)).on("end", () => {
        try {
            response.end(answer(request, Buffer.concat(parts)));
        } catch (error) {
            response.writeHead(500).end(error.message);
        }
    });
}).listen(Number(port), "127.0.0.1");
