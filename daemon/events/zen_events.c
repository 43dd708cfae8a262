#include "daemon/events/zen_events.h"

#include <inttypes.h>

#include "lib/util/text.h"

static const struct zen_event *const TABLES[] = {zen_pipeline_events, zen_memory_events,
                                                 zen_vector_events, zen_l3_events};

/* Unit masks whose names do not speak for themselves. */
static const char *const MEANINGS[][2] = {
    {"alternate_memories", "from extension memory, such as CXL"},
    {"cacheable_ic_read", "instruction fetches"},
    {"change_to_x", "requests to make a line writable"},
    {"data_pipe_sw_pf_dc_hit", "the line was already in L1"},
    {"dram_io_far", "from DRAM or I/O of another node"},
    {"dram_io_near", "from DRAM or I/O of this node"},
    {"ext_cache_local", "from another CCX of this node"},
    {"ext_cache_remote", "from a CCX of another node"},
    {"ext_far", "from extension memory of another node"},
    {"ext_near", "from extension memory of this node"},
    {"far_all", "from anything on another node"},
    {"far_cache", "from a CCX of another node"},
    {"group1", "those that l2_request_g1 counts"},
    {"group2", "those that l2_request_g2 counts"},
    {"ic_dc_hit_in_l2", "instruction and data hits"},
    {"ic_dc_miss_in_l2", "instruction and data misses"},
    {"ic_fill_hit_s", "instruction hits on a read-only line"},
    {"ic_fill_hit_x", "instruction hits on a writable line"},
    {"ic_fill_miss", "instruction misses"},
    {"if1g", "in a 1G page"},
    {"if2m", "in a 2M page"},
    {"if4k", "in a 4K page"},
    {"int_cache", "from L3 or another L2 of this CCX"},
    {"lcl_l2", "from this core's L2"},
    {"local_ccx", "from L3 or another L2 of this CCX"},
    {"ls_rd_blk_c", "data misses"},
    {"ls_rd_blk_c_s", "shared data reads"},
    {"ls_rd_blk_cs", "shared data reads that hit"},
    {"ls_rd_blk_l_hit_s", "data reads that hit a read-only line"},
    {"ls_rd_blk_l_hit_x", "data reads that hit a writable line"},
    {"ls_rd_blk_x", "stores and state changes that hit"},
    {"ma4k", "across a 4K page"},
    {"ma64", "across a cache line"},
    {"mab_mch_cnt", "the line was already on its way"},
    {"mem_io_local", "from DRAM or I/O of this node"},
    {"mem_io_remote", "from DRAM or I/O of another node"},
    {"near_cache", "from another CCX of this node"},
    {"rd_blk_l", "data reads, prefetches too"},
    {"rd_blk_x", "stores"},
    {"remote_cache", "from any other CCX"},
    {"retq", "the retire queue"},
};

static struct zen_match match_of(size_t table, const struct zen_event *event,
                                 const struct zen_mask *mask)
{
    /* The top four bits of the 12-bit event number go to bits 35:32. */
    struct zen_match match = {.config = (event->code & 0xff) | (uint64_t)(event->code >> 8) << 32 |
                                        (uint64_t)mask->umask << 8 | event->other_bits,
                              .l3 = TABLES[table] == zen_l3_events};
    snprintf(match.name, sizeof(match.name), "%s%s%s", event->name, *mask->name ? "." : "",
             mask->name);
    return match;
}

bool zen_event_find(int zen, const char *name, struct zen_match *match)
{
    bool found = false;
    for (size_t table = 0; table < ARRAY_SIZE(TABLES); table++)
        for (const struct zen_event *event = TABLES[table]; event->name; event++)
            for (const struct zen_mask *mask = event->masks; mask->name; mask++) {
                if (!(mask->generations >> zen & 1))
                    continue;
                struct zen_match candidate = match_of(table, event, mask);
                bool exact = event_name_equal(name, candidate.name);
                /* A bare name stands for its `all` mask. */
                if (exact ||
                    (text_equal(mask->name, "all") && event_name_equal(name, event->name))) {
                    *match = candidate;
                    found = true;
                }
                if (exact)
                    return true;
            }
    return found;
}

static char *describe(const struct zen_event *event, const struct zen_mask *mask)
{
    if (!*mask->name || !event->masks[1].name)
        return xstrdup(event->description);
    for (size_t i = 0; i < ARRAY_SIZE(MEANINGS); i++)
        if (text_equal(MEANINGS[i][0], mask->name))
            return xasprintf("%s: %s", event->description, MEANINGS[i][1]);
    char *text = xasprintf("%s: %s", event->description, mask->name);
    for (char *at = text + strlen(event->description); (at = strchr(at, '_'));)
        *at = ' ';
    return text;
}

void zen_events_list(const struct host *host, event_name_list *names)
{
    for (size_t table = 0; table < ARRAY_SIZE(TABLES); table++) {
        const struct pmu *pmu = host_pmu(host, TABLES[table] == zen_l3_events ? "amd_l3" : "cpu");
        for (const struct zen_event *event = TABLES[table]; pmu && event->name; event++)
            for (const struct zen_mask *mask = event->masks; mask->name; mask++) {
                if (!(mask->generations >> host->zen & 1))
                    continue;
                struct zen_match match = match_of(table, event, mask);
                vec_push(names, (struct event_name){xstrdup(match.name), xstrdup(pmu->name),
                                                    xasprintf("%#" PRIx64, match.config),
                                                    describe(event, mask)});
            }
    }
}
