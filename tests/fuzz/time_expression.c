#include <stdlib.h>

#include "lib/query/time_expression.h"
#include "lib/util/alloc.h"
#include "lib/util/cleanup.h"
#include "tests/fuzz/fuzz.h"

#define NOW_MS INT64_C(1798192800000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    _cleanup_free_ char *text = xstrndup((const char *)data, size);
    int64_t since = 0;
    int64_t until = 0;
    if (time_parse(text, NOW_MS, &since) == 0 && (since <= 0 || !time_format(since).text[0]))
        abort();
    if (time_parse_period(text, NOW_MS, &since, &until) == 0 && until && since >= until)
        abort();
    return 0;
}
