/* The flags of a command that talks to the daemon; the settings are its database's path. */
#pragma once

#include "cli/options.h"

extern const struct option_spec DAEMON_DB_OPTIONS[];
