#include "cli/progress.h"

#include <stdarg.h>
#include <sys/ioctl.h>

#include "lib/util/cleanup.h"
#include "lib/util/clock.h"
#include "lib/util/text.h"

#define ERASE_LINE "\r\033[K"

enum {
    REDRAW_MS = 100,
    DEFAULT_COLUMNS = 80,
};

/* 0 if there is no terminal to draw on. */
static int terminal_columns(void)
{
    struct winsize size;
    const char *terminal = getenv("TERM");
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || (terminal && text_equal(terminal, "dumb")))
        return 0;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return 0;
    return size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
}

void progress_show(struct progress *progress, const char *format, ...)
{
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms < progress->next_ms)
        return;
    progress->next_ms = now_ms + REDRAW_MS;
    int columns = terminal_columns();
    if (!columns)
        return;

    /* A line that wrapped could not be erased. */
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    _cleanup_free_ char *clean = text_clean(line);
    fprintf(stderr, ERASE_LINE "%.*s\r", columns - 1, clean);
    progress->shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
