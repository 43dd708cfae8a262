#include "lib/query/views.h"

#include <string.h>

#include "lib/store/sql.h"
#include "lib/util/alloc.h"
#include "lib/util/embedded.h"
#include "lib/util/error.h"
#include "lib/util/text.h"

#define CREATE_VIEW "CREATE VIEW "

/* `definition` is a whole statement without its semicolon, which is what SQLite stores. */
static int install_view(sqlite3 *db, const char *definition)
{
    const char *name = definition + strlen(CREATE_VIEW);
    _cleanup_free_ char *view = xstrndup(name, strcspn(name, " \n"));
    int64_t found = 0;
    TRY(sql_integer(db, &found, "SELECT 1 FROM sqlite_schema WHERE name = ? AND sql = ?", "tt",
                    view, definition));
    if (found)
        return 0;
    _cleanup_free_ char *script = xasprintf("DROP VIEW IF EXISTS %s; %s", view, definition);
    return sql_script(db, script);
}

/* Each view begins at the start of a line, and ends at the end of one. */
static int install_file(sqlite3 *db, const char *text)
{
    for (const char *start; (start = strstr(text, "\n" CREATE_VIEW));) {
        start++;
        text = start;
        _cleanup_free_ char *statement = NULL;
        do {
            text = strstr(text, ";\n") + 1;
            free(statement);
            statement = xstrndup(start, text - start);
        } while (!sqlite3_complete(statement));
        statement[text - start - 1] = '\0';
        TRY(install_view(db, statement));
    }
    return 0;
}

/* Views that people have added under names of their own are left alone. */
int views_install(sqlite3 *db)
{
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (text_starts_with(file->path, "schema/views/") ||
            text_starts_with(file->path, "schema/reports/"))
            TRY(install_file(db, file->text));
    return 0;
}
