#include "lib/store/sql.h"

#include <stdarg.h>
#include <string.h>

#include "lib/util/error.h"

int sql_fail(sqlite3 *db)
{
    const char *path = sqlite3_db_filename(db, "main");
    int system_error = sqlite3_system_errno(db);
    switch (sqlite3_errcode(db) & 0xff) {
    case SQLITE_BUSY:
        return fail(EBUSY, "%s is locked by another program; end its transaction and try again",
                    path);
    case SQLITE_FULL:
        return fail(ENOSPC, "the disk that holds %s is full; free some space", path);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return fail(EUCLEAN, "%s is damaged; restore it, or try sqlite3's .recover on a copy",
                    path);
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
        return fail(EACCES, "%s: %s; check the permissions of the file and its folder", path,
                    sqlite3_errmsg(db));
    case SQLITE_IOERR:
        return fail(system_error == ENOSPC ? ENOSPC : EIO, "%s: %s (%s); check the disk", path,
                    sqlite3_errmsg(db), strerror(system_error));
    case SQLITE_INTERRUPT:
        return fail(EINTR, "interrupted");
    default:
        return fail(EINVAL, "%s", sqlite3_errmsg(db));
    }
}

static int bind_list(sqlite3_stmt *statement, const char *types, va_list values)
{
    int status = SQLITE_OK;
    for (int i = 1; status == SQLITE_OK && types[i - 1]; i++) {
        switch (types[i - 1]) {
        case 'i':
            status = sqlite3_bind_int(statement, i, va_arg(values, int));
            break;
        case 'l':
            status = sqlite3_bind_int64(statement, i, va_arg(values, int64_t));
            break;
        case 'd':
            status = sqlite3_bind_double(statement, i, va_arg(values, double));
            break;
        default:
            status =
                sqlite3_bind_text(statement, i, va_arg(values, const char *), -1, SQLITE_TRANSIENT);
        }
    }
    return status == SQLITE_OK ? 0 : sql_fail(sqlite3_db_handle(statement));
}

static int prepare_list(sqlite3 *db, sqlite3_stmt **statement, const char *sql, const char *types,
                        va_list values)
{
    _cleanup_statement_ sqlite3_stmt *prepared = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &prepared, NULL) != SQLITE_OK)
        return sql_fail(db);
    TRY(bind_list(prepared, types, values));
    *statement = TAKE_PTR(prepared);
    return 0;
}

#define WITH_VALUES(call)        \
    ({                           \
        va_list values;          \
        va_start(values, types); \
        int result = (call);     \
        va_end(values);          \
        result;                  \
    })

int sql_script(sqlite3 *db, const char *script)
{
    return sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK ? 0 : sql_fail(db);
}

int sql_prepare(sqlite3 *db, sqlite3_stmt **statement, const char *sql, const char *types, ...)
{
    return WITH_VALUES(prepare_list(db, statement, sql, types, values));
}

int sql_bind(sqlite3_stmt *statement, const char *types, ...)
{
    sqlite3_reset(statement);
    return WITH_VALUES(bind_list(statement, types, values));
}

int sql_step(sqlite3_stmt *statement)
{
    int status = sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return sql_fail(sqlite3_db_handle(statement));
    return status == SQLITE_ROW;
}

int sql_run(sqlite3 *db, const char *sql, const char *types, ...)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;
    TRY(WITH_VALUES(prepare_list(db, &statement, sql, types, values)));
    int row;
    do
        row = sql_step(statement);
    while (row > 0);
    return row;
}

int sql_integer(sqlite3 *db, int64_t *value, const char *sql, const char *types, ...)
{
    _cleanup_statement_ sqlite3_stmt *statement = NULL;
    TRY(WITH_VALUES(prepare_list(db, &statement, sql, types, values)));
    int row = sql_step(statement);
    if (row <= 0)
        return row;
    if (sqlite3_column_type(statement, 0) == SQLITE_NULL)
        return 0;
    *value = sqlite3_column_int64(statement, 0);
    return 1;
}
