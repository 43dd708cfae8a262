#include "cli/options.h"
#include "cli/service/health.h"
#include "lib/store/store.h"
#include "lib/util/error.h"
#include "lib/util/parse.h"

enum {
    FORMAT_PROMETHEUS = FORMAT_JSON + 1
};

struct status_flags {
    const char *db_path;
    int64_t last_ms;
    int format;
};

static int parse_format(const char *text, void *field)
{
    static const char *const FORMATS[] = {[FORMAT_TABLE] = "table",
                                          [FORMAT_CSV] = "csv",
                                          [FORMAT_JSON] = "json",
                                          [FORMAT_PROMETHEUS] = "prometheus",
                                          NULL};
    return *(int *)field = parse_choice(text, FORMATS);
}

static const struct option_spec OPTIONS[] = {
    OPTION_DB(struct status_flags, db_path,
              "The database (default: " STORE_LOCAL_PATH " or else " STORE_SYSTEM_PATH ")"),
    {"last", 0, "DURATION",
     "How much of the newest data to count (default: 10m of a daemon's, all of any other)",
     option_duration, offsetof(struct status_flags, last_ms)},
    {"format", 0, "table|csv|json|prometheus", "For people (the default), or as metrics",
     parse_format, offsetof(struct status_flags, format)},
    {0},
};

static int run(int argc, char **argv)
{
    struct status_flags flags = {.format = FORMAT_TABLE};
    const struct option_set sets[] = {{"Options", OPTIONS, &flags}, {0}};
    struct operands operands;
    TRY(options_parse(&command_status, sets, argc, argv, &operands));
    TRY(operands_expect(&command_status, &operands, 0, 0));

    /* A daemon may be running whose database is missing just now. */
    const char *db_path = NULL;
    if (store_find(flags.db_path, &db_path) < 0)
        db_path = flags.db_path ? flags.db_path : STORE_SYSTEM_PATH;
    _deinit_(health_deinit) struct health health = {0};
    TRY(health_gather(db_path, flags.last_ms, &health));

    if (flags.format == FORMAT_TABLE)
        health_print_summary(stdout, &health);
    else if (flags.format == FORMAT_PROMETHEUS)
        health_print_prometheus(stdout, &health);
    else
        health_print_rows(stdout, &health, flags.format);
    fflush(stdout);
    return health.problem ? fail(ESTALE, "%s", health.problem) : 0;
}

const struct command command_status = {
    .name = "status",
    .summary = "Show the daemon's health, losses and own cost",
    .operands = "",
    .description =
        "Shows sources, rates, coverage, losses by cause, cost, the database's size and\n"
        "the images that most need symbols. Exits with 1 if the database's daemon is\n"
        "stale: it is not running, does not answer, or cannot write. Works on a database\n"
        "from 'record' or 'import' too.",
    .examples = "  stallscope status\n"
                "  stallscope status --format prometheus",
    .run = run,
};
