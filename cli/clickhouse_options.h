/* The flags for reaching ClickHouse; the settings are a struct clickhouse_options. */
#pragma once

#include "cli/options.h"
#include "lib/fleet/clickhouse.h"

extern const struct option_spec CLICKHOUSE_OPTIONS[];
