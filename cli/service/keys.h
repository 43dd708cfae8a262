#pragma once

#include "cli/service/settings.h"

/* Parsers for the config keys that are no flags. They are named as flags would be. */
struct option_set config_only_options(struct settings *settings);
