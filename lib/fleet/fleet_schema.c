#include "lib/fleet/fleet_schema.h"

#include "lib/util/embedded.h"
#include "lib/util/error.h"
#include "lib/util/text.h"

static const char VERSION[] = "1";

char *fleet_sql(const struct clickhouse *server, const char *text)
{
    _cleanup_free_ char *current = text_replace(
        text, "{current}", "upload GLOBAL IN (SELECT current FROM {db}.current_uploads)");
    return text_replace(current, "{db}", clickhouse_database(server));
}

/* The HTTP interface takes one statement at a time. Each ends its line with a semicolon. */
static int run_file(struct clickhouse *server, const char *name, const char *cluster)
{
    _cleanup_free_ char *common =
        fleet_sql(server, embedded_text("schema/clickhouse/%s.sql", name));
    _cleanup_free_ char *local = text_replace(common, "{local}", cluster ? "_local" : "");
    _cleanup_free_ char *quoted = clickhouse_quote(cluster ? cluster : "");
    _cleanup_free_ char *script = text_replace(local, "{cluster}", quoted);
    for (char *statement = script, *end; (end = strstr(statement, ";\n")); statement = end + 1) {
        *end = '\0';
        TRY(clickhouse_execute(server, statement));
    }
    return 0;
}

int fleet_schema_create(struct clickhouse *server, const char *cluster)
{
    int result = fleet_schema_check(server);
    if (result < 0 && result != -ENOENT)
        return result;
    TRY(run_file(server, "1-tables", cluster));
    if (cluster)
        TRY(run_file(server, "2-cluster", cluster));
    TRY(run_file(server, "3-sums", cluster));
    return run_file(server, "4-reports", cluster);
}

int fleet_schema_check(struct clickhouse *server)
{
    _cleanup_free_ char *sql =
        fleet_sql(server, "SELECT version, 0 AS unused FROM {db}.schema_version");
    _deinit_(table_deinit) struct table answer = {0};
    TRY(clickhouse_select_table(server, sql, &answer));
    const char *version = table_rows(&answer) ? table_cell(&answer, 0, 0)->text : "none";
    if (!text_equal(version, VERSION))
        return fail(EPROTO,
                    "the tables at %s have schema version %.20s, and this stallscope has %s;"
                    " upgrade it, or use another --database",
                    clickhouse_url(server), version, VERSION);
    return 0;
}

bool fleet_column_is_text(const char *column)
{
    _cleanup_free_ char *tables =
        text_replace(embedded_text("schema/clickhouse/1-tables.sql"), "`", "");
    _cleanup_free_ char *declaration = xasprintf(" %s String", column);
    return strstr(tables, declaration) != NULL;
}
