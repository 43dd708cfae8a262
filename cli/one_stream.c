#include "cli/one_stream.h"

#include "lib/store/sql.h"
#include "lib/util/error.h"

static const char DROP_OTHERS[] =
    "UPDATE selected_streams SET kinds = kinds & ~?1 WHERE kinds & ?1 AND id <> ("
    " SELECT id FROM selected_streams WHERE kinds & ?1"
    " ORDER BY source <> 'time', filter <> '', id DESC LIMIT 1)"
    " RETURNING event || iif(filter = '', '', ' (' || filter || ')')";

int selection_keep_one_stream(struct selection *selection)
{
    for (unsigned kind = SUMS_EVENTS; kind <= SUMS_EDGES; kind <<= 1) {
        if (!(selection->kinds & kind))
            continue;
        _cleanup_statement_ sqlite3_stmt *dropped = NULL;
        TRY(sql_prepare(selection->db, &dropped, DROP_OTHERS, "i", kind));
        int row = 0;
        while ((row = sql_step(dropped)) > 0)
            coverage_note(&selection->coverage,
                          "Samples of %s are left out, since they cannot be added to the others. "
                          "Choose with --event, --since or --until.",
                          sql_text(dropped, 0));
        TRY(row);
    }
    return 0;
}
