#include "cli/daemon_options.h"

#include "lib/store/store.h"

const struct option_spec DAEMON_DB_OPTIONS[] = {
    {"db", 0, "PATH", "The daemon's database (default: " STORE_SYSTEM_PATH ")", option_text},
    {0},
};
