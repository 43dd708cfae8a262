/*
 * One line on stderr that is rewritten in place. It shows only if stderr is a terminal and this
 * process is in its foreground. The cursor is left at the line's start, so that a warning or
 * another program's output begins where it should.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed: _deinit_(progress_clear) struct progress progress = {0}; */
struct progress {
    int64_t next_ms;
    bool shown;
};

/* Draws at most ten times a second, however often it is called. */
void progress_show(struct progress *progress, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Erases the line. */
void progress_clear(struct progress *progress);
