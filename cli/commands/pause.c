#include "cli/daemon_options.h"
#include "lib/control/control.h"
#include "lib/store/store.h"
#include "lib/util/clock.h"
#include "lib/util/error.h"
#include "lib/util/log.h"
#include "lib/util/parse.h"

static int run(int argc, char **argv)
{
    const char *db_path = STORE_SYSTEM_PATH;
    const struct option_set sets[] = {{"Options", DAEMON_DB_OPTIONS, &db_path}, {0}};
    struct operands operands;
    TRY(options_parse(&command_pause, sets, argc, argv, &operands));
    TRY(operands_expect(&command_pause, &operands, 0, 1));
    /* A pause that is forgotten must end by itself. */
    int64_t ms = MS_PER_DAY;
    if (operands.count)
        TRY(option_duration(operands.items[0], &ms));

    struct daemon_state state;
    TRY(control_call(db_path, CONTROL_PAUSE, ms, &state));
    log_info("paused for %s, or until 'stallscope resume'", format_duration(ms).text);
    return 0;
}

const struct command command_pause = {
    .name = "pause",
    .summary = "Make the daemon free the hardware for a while",
    .operands = "[DURATION]",
    .description =
        "Makes the daemon release IBS and the counters, so that perf or 'stallscope\n"
        "record' has them to itself. They are free when this command returns. Sampling\n"
        "goes on after DURATION (default: a day), after 'stallscope resume', or when the\n"
        "daemon restarts. Only root and the daemon's own user may pause it.",
    .examples = "  sudo stallscope pause 10m",
    .run = run,
};
