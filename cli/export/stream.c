#include "cli/export/stream.h"

#include "lib/query/table.h"
#include "lib/store/sql.h"
#include "lib/util/error.h"
#include "lib/util/log.h"
#include "lib/util/text.h"

static int list_choices(const struct table *streams)
{
    error_set("these cannot be added; choose one:");
    for (size_t row = 0; row < table_rows(streams); row++)
        error_set("%s%s --event '%s' --recorded-with '%s'", error_message(), row ? "," : "",
                  table_text(streams, row, "event"), table_text(streams, row, "choice"));
    return -EUSAGE;
}

int export_choose_stream(const struct export_request *request, struct selection *selection,
                         const char *view, int64_t *stream_id)
{
    _cleanup_free_ char *sql =
        xasprintf("SELECT id, event, iif(filter = '', 'none', filter) AS choice FROM streams s"
                  " WHERE EXISTS (SELECT 1 FROM %s WHERE stream_id = s.id)"
                  " ORDER BY filter <> '', source <> 'time', event, filter",
                  view);
    _deinit_(table_deinit) struct table streams = {0};
    TRY(table_query(&streams, request->db, sql));
    size_t count = table_rows(&streams);
    if (!count) {
        TRY(selection_explain_empty(selection));
        return fail(ENODATA, "nothing to export: %s", selection->coverage.why_empty);
    }

    const char *wanted = request->recorded_with ? request->recorded_with : "none";
    size_t chosen = 0, matches = 0;
    for (size_t row = count; row--;) {
        if (text_equal(table_text(&streams, row, "choice"), wanted)) {
            chosen = row;
            matches++;
        }
    }
    if (matches > 1 || (!matches && (count > 1 || request->recorded_with)))
        return list_choices(&streams);
    if (count > 1 && !request->recorded_with)
        log_info("leaving out samples that were recorded under a filter; see --recorded-with");
    else if (!matches)
        log_info("these samples were recorded with %s", table_text(&streams, 0, "choice"));
    *stream_id = table_cell(&streams, chosen, 0)->integer;
    return 0;
}
