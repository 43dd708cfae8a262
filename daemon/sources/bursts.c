#include "daemon/sources/bursts.h"

#include <math.h>
#include <stdlib.h>

void burst_schedule_init(struct burst_schedule *schedule, uint64_t seed, int64_t frame_ns,
                         int64_t now_ns)
{
    *schedule = (struct burst_schedule){{seed, seed >> 16, seed >> 32}, frame_ns, now_ns};
}

struct burst burst_next(struct burst_schedule *schedule, double duty, int64_t now_ns)
{
    struct burst remainder = schedule->remainder;
    schedule->remainder.length_ns = 0;
    if (now_ns > schedule->next_frame_ns + schedule->frame_ns)
        schedule->next_frame_ns = now_ns;
    else if (remainder.length_ns)
        return remainder;

    int64_t frame = schedule->next_frame_ns;
    schedule->next_frame_ns += schedule->frame_ns;
    if (duty >= 1)
        return (struct burst){frame, schedule->frame_ns, 1};
    int64_t length = (int64_t)ceil(duty * (double)schedule->frame_ns);
    int64_t offset = (int64_t)(erand48(schedule->random) * (double)schedule->frame_ns);
    int64_t wrapped = offset + length - schedule->frame_ns;
    if (wrapped <= 0)
        return (struct burst){frame + offset, length, duty};
    schedule->remainder = (struct burst){frame + offset, length - wrapped, duty};
    return (struct burst){frame, wrapped, duty};
}

/* A busy host ends bursts late, and would otherwise weigh more than an idle one. */
double burst_coverage(const struct burst *burst, int64_t lasted_ns)
{
    return fmin(1, burst->duty * fmax(1, (double)lasted_ns / (double)burst->length_ns));
}
