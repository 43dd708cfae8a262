/* One line on stderr, cleaned for the terminal. */
#pragma once

#include <syslog.h>

/* Mark lines with their priority for the journal, and limit how often each message repeats. */
void log_for_service(void);

void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
