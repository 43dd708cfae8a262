#include "lib/query/cover.h"

static bool overlaps(const struct period *period, int64_t start_ms, int64_t end_ms)
{
    return start_ms < period->until_ms &&
           (end_ms > period->since_ms || start_ms >= period->since_ms);
}

/* The windows that a window contains follow it directly. Returns the first that it does not. */
static struct window *after_parts(struct window *whole, const struct window *end)
{
    struct window *next = whole + 1;
    while (next < end && next->run_id == whole->run_id && next->first_seq <= whole->last_seq)
        next++;
    return next;
}

/* Whether every part of `whole` that has expired lay outside the period. */
static bool parts_suffice(struct window *whole, const struct window *end,
                          const struct period *period)
{
    int64_t next_seq = whole->first_seq;
    int64_t reached_ms = whole->start_ms;
    for (struct window *part = whole + 1; part < end; part = after_parts(part, end)) {
        if (part->first_seq > next_seq && overlaps(period, reached_ms, part->start_ms))
            return false;
        next_seq = part->last_seq + 1;
        reached_ms = part->end_ms;
    }
    return next_seq > whole->last_seq || !overlaps(period, reached_ms, whole->end_ms);
}

void cover_period(struct window *windows, size_t count, const struct period *period)
{
    for (size_t i = 0; i < count;) {
        struct window *window = &windows[i];
        struct window *end = after_parts(window, windows + count);
        bool inside = window->start_ms >= period->since_ms && window->end_ms <= period->until_ms;
        bool fits = inside && window->end_ms - window->start_ms <= period->step_ms;
        if (overlaps(period, window->start_ms, window->end_ms) &&
            (fits || !parts_suffice(window, end, period)) && (inside || !period->whole_windows)) {
            window->chosen = true;
            i = end - windows;
        } else {
            i++;
        }
    }
}
