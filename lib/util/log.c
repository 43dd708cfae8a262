#include "lib/util/log.h"

#include <pthread.h>
#include <stdarg.h>

#include "lib/util/cleanup.h"
#include "lib/util/clock.h"
#include "lib/util/hashmap.h"
#include "lib/util/text.h"

enum {
    LINES_PER_INTERVAL = 10
};
static const int64_t INTERVAL_MS = 10 * MS_PER_MINUTE;

struct repeats {
    const char *key; /* the format, which stands for its place in the code */
    int64_t interval_start_ms;
    unsigned lines;
    unsigned suppressed;
};

static bool limited;
static bool to_journal;
static struct hashmap repeats_by_format;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void log_for_service(void)
{
    repeats_by_format = HASHMAP_OF(struct repeats);
    limited = true;
    to_journal = getenv("JOURNAL_STREAM") != NULL;
}

/* How many such lines were left out before this one, or -1 to leave this one out too. */
static int admit(const char *format)
{
    int64_t now = clock_monotonic_ms();
    int suppressed = -1;
    pthread_mutex_lock(&lock);
    struct repeats *repeats = hashmap_put(&repeats_by_format, &format, NULL);
    if (!repeats->lines || now - repeats->interval_start_ms >= INTERVAL_MS) {
        repeats->interval_start_ms = now;
        repeats->lines = 0;
    }
    if (repeats->lines < LINES_PER_INTERVAL) {
        repeats->lines++;
        suppressed = (int)repeats->suppressed;
        repeats->suppressed = 0;
    } else {
        repeats->suppressed++;
    }
    pthread_mutex_unlock(&lock);
    return suppressed;
}

void log_line(int priority, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    int suppressed = limited ? admit(format) : 0;
    if (suppressed < 0)
        return;
    char suffix[48] = "";
    if (suppressed)
        snprintf(suffix, sizeof(suffix), " (and %d like it, not shown)", suppressed);

    _cleanup_free_ char *clean = text_clean(text);
    if (to_journal)
        fprintf(stderr, "<%d>%s%s\n", priority, clean, suffix);
    else
        fprintf(stderr, "stallscope: %s%s%s\n", priority == LOG_WARNING ? "warning: " : "", clean,
                suffix);
}
