#include "cli/daemon_options.h"
#include "lib/control/control.h"
#include "lib/store/store.h"
#include "lib/util/error.h"
#include "lib/util/log.h"

static int run(int argc, char **argv)
{
    const char *db_path = STORE_SYSTEM_PATH;
    const struct option_set sets[] = {{"Options", DAEMON_DB_OPTIONS, &db_path}, {0}};
    struct operands operands;
    TRY(options_parse(&command_resume, sets, argc, argv, &operands));
    TRY(operands_expect(&command_resume, &operands, 0, 0));

    struct daemon_state state;
    TRY(control_call(db_path, CONTROL_RESUME, 0, &state));
    log_info("the daemon is sampling");
    return 0;
}

const struct command command_resume = {
    .name = "resume",
    .summary = "End a pause of the daemon",
    .operands = "",
    .description = "Makes a paused daemon sample again; one that is not paused goes on as it was.\n"
                   "Only root and the daemon's own user may resume it.",
    .examples = "  sudo stallscope resume",
    .run = run,
};
