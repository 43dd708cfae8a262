/* flamegraph.html with its script, and the profile as JSON. */
#include <inttypes.h>

#include "cli/export/profile.h"
#include "cli/output/output.h"
#include "lib/query/time_expression.h"
#include "lib/util/cleanup.h"
#include "lib/util/embedded.h"
#include "lib/util/error.h"

/* The others are too narrow to see. */
enum {
    FUNCTIONS_WITH_CAUSES = 2000
};

/* In JSON a `<` can only be inside a string, and without it nothing can end the script element. */
static int write_table(FILE *out, const char *name, const struct table *table)
{
    _cleanup_free_ char *json = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&json, &size);
    if (!memory)
        return fail_errno("%m");
    output_table(memory, table, FORMAT_JSON);
    fclose(memory);
    fprintf(out, "\"%s\": ", name);
    for (const char *c = json; *c; c++)
        *c == '<' ? fputs("\\u003c", out) : putc(*c, out);
    fputs(",\n", out);
    return 0;
}

static int write_columns(FILE *out, const char *name, const struct table *table,
                         const char *const *columns)
{
    _deinit_(table_deinit) struct table part = {0};
    for (const char *const *column = columns; *column; column++)
        table_add_column(&part, *column);
    for (size_t row = 0; row < table_rows(table); row++)
        for (const char *const *column = columns; *column; column++)
            table_add_cell(&part, table_cell(table, row, table_column(table, *column)));
    return write_table(out, name, &part);
}

static int write_heading(FILE *out, const struct export_request *request,
                         const struct profile *profile)
{
    const struct coverage *coverage = &profile->coverage;
    struct short_text from = time_format(coverage->start_ms), to = time_format(coverage->end_ms);
    const char *const FIELDS[][2] = {
        {"event", profile->event},
        {"weight", WEIGHT_NAMES[request->weight]},
        {"filters", coverage->filters},
        {"from", from.text},
        {"to", to.text},
    };
    _deinit_(table_deinit) struct table heading = {0};
    for (size_t i = 0; i < ARRAY_SIZE(FIELDS); i++)
        table_add_column(&heading, FIELDS[i][0]);
    for (size_t i = 0; i < ARRAY_SIZE(FIELDS); i++)
        table_add_text(&heading, FIELDS[i][1]);
    return write_table(out, "headings", &heading);
}

static int write_data(FILE *out, const struct export_request *request,
                      const struct profile *profile)
{
    struct report_request why = {"why", request->filters, .limit = FUNCTIONS_WITH_CAUSES};
    why.filters.event = NULL;
    why.filters.min_latency = why.filters.max_latency = (struct optional){0};
    _deinit_(report_deinit) struct report causes = {0};
    TRY(report_run(request->db, &why, &causes));

    fputs("{\n", out);
    TRY(write_heading(out, request, profile));
    TRY(write_columns(out, "causes", &causes.table,
                      (const char *[]){"image", "function", "cause", "evidence", NULL}));
    TRY(write_columns(out, "functions", &profile->functions,
                      (const char *[]){"image", "function", "label", "kernel", NULL}));
    TRY(write_columns(out, "owners", &profile->owners,
                      (const char *[]){"comm", request->by_host ? "host" : NULL, NULL}));
    fputs("\"stacks\": [", out);
    vec_for_each(stack, &profile->stacks) {
        fprintf(out, "%s\n[%" PRId64 ",%" PRIu32, stack == profile->stacks.items ? "" : ",",
                stack->values[VALUE_WEIGHTED], stack->owner);
        for (uint32_t i = 0; i < stack->depth; i++)
            fprintf(out, ",%" PRIu32, profile->frames.items[stack->first_frame + i]);
        putc(']', out);
    }
    fputs("]}", out);
    return 0;
}

/* Writes the page up to the mark, and returns what follows it. */
static const char *write_until(FILE *out, const char *page, const char *mark)
{
    const char *at = strstr(page, mark);
    fwrite(page, 1, at - page, out);
    return at + strlen(mark);
}

int export_flamegraph(const struct export_request *request, FILE *out)
{
    _deinit_(profile_deinit) struct profile profile = {0};
    TRY(profile_load(&profile, request));
    const char *page = write_until(out, embedded_text("cli/export/flamegraph.html"), "@PROFILE@");
    TRY(write_data(out, request, &profile));
    page = write_until(out, page, "@SCRIPT@");
    fputs(embedded_text("cli/export/flamegraph.js"), out);
    fputs(page, out);
    return 0;
}
