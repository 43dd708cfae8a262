#include "daemon/pipeline.h"

#include "lib/util/clock.h"

struct instant instant_now(void)
{
    return (struct instant){clock_wall_ms(), clock_monotonic_ms()};
}
