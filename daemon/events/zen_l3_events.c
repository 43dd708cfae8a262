/* Events of the amd_l3 PMU. */
#include "daemon/events/zen_events.h"

/* enallslices, enallcores, sliceid=3 and threadmask=3 */
#define WHOLE_CCX UINT64_C(0x0303c00000000000)

const struct zen_event zen_l3_events[] = {
    {"l3_cache_accesses", 0x004, "L3 lookups", MASKS({"", 0xff, Z3})},
    {"l3_comb_clstr_state", 0x006, "L3 misses, by kind of request",
     MASKS({"request_miss", 0x01, Z2 | Z3}, {"other_l3_miss_typs", 0xfe, Z2 | Z3})},
    {"l3_lookup_state", 0x004, "L3 lookups, by outcome",
     MASKS({"l3_miss", 0x01, Z4 | Z5}, {"l3_hit", 0xfe, Z4 | Z5},
           {"all_coherent_accesses_to_l3", 0xff, Z4 | Z5}, {"all_l3_req_typs", 0xff, Z2 | Z3})},
    {"l3_misses", 0x004, "L3 misses, and requests to change a line's state",
     MASKS({"", 0x01, Z2 | Z3})},
    {"l3_request_g1", 0x001, "Cacheable L3 requests",
     MASKS({"caching_l3_cache_accesses", 0x80, Z2 | Z3})},
    {"l3_xi_sampled_latency", 0x0ac, "Summed latency of a sample of L3 misses",
     MASKS({"dram_near", 0x01, Z4 | Z5}, {"dram_far", 0x02, Z4 | Z5}, {"near_cache", 0x04, Z4 | Z5},
           {"far_cache", 0x08, Z4 | Z5}, {"ext_near", 0x10, Z4 | Z5}, {"ext_far", 0x20, Z4 | Z5},
           {"all", 0x3f, Z4 | Z5}),
     WHOLE_CCX},
    {"l3_xi_sampled_latency_requests", 0x0ad, "L3 misses in that sample",
     MASKS({"dram_near", 0x01, Z4 | Z5}, {"dram_far", 0x02, Z4 | Z5}, {"near_cache", 0x04, Z4 | Z5},
           {"far_cache", 0x08, Z4 | Z5}, {"ext_near", 0x10, Z4 | Z5}, {"ext_far", 0x20, Z4 | Z5},
           {"all", 0x3f, Z4 | Z5}),
     WHOLE_CCX},
    {"xi_ccx_sdp_req1", 0x09a, "Requests that left the CCX", MASKS({"", 0xff, Z3})},
    {"xi_sys_fill_latency", 0x090, "Cycles spent waiting for L3 fills, in units of 16",
     MASKS({"", 0x00, Z2 | Z3})},
    {0},
};
