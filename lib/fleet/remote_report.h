/* A report on the fleet in ClickHouse, with the same filters and columns as on a file. */
#pragma once

#include "lib/fleet/clickhouse.h"
#include "lib/query/report.h"

/* `labels` are NAME=VALUE that a host must have; NULL-terminated, or NULL. */
int remote_report_run(struct clickhouse *server, const struct report_request *request,
                      const char *const *labels, struct report *report);
