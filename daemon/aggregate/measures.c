#include "daemon/aggregate/measures.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#define NAME(name) #name,
#define ONE(name) +1
#define LAYOUT(member, keys, REALS, COUNTS, ranked_reals)                                  \
    {                                                                                      \
        .table = #member "_sums", .key_columns = keys,                                     \
        .columns = (const char *const[]){REALS(NAME) COUNTS(NAME)}, .reals = 0 REALS(ONE), \
        .counts = 0 COUNTS(ONE), .ranked = ranked_reals,                                   \
        .size = sizeof(((union measures *)0)->member),                                     \
    }

#define SAMPLE_KEYS "level, stream_id, function_id, owner_id, detail"
#define BRANCH_KEYS "stream_id, function_id, owner_id, from_offset"

const struct fact_layout FACTS[FACT_COUNT] = {
    LAYOUT(event, SAMPLE_KEYS, EVENT_REALS, EVENT_COUNTS, 1),
    LAYOUT(fetch, SAMPLE_KEYS ", bucket", FETCH_REALS, FETCH_COUNTS, 2),
    LAYOUT(op, SAMPLE_KEYS ", bucket", OP_REALS, OP_COUNTS, 3),
    LAYOUT(edge, BRANCH_KEYS ", to_function_id, to_offset", EDGE_REALS, NO_COUNTS, 1),
    LAYOUT(range, BRANCH_KEYS ", to_offset", RANGE_REALS, NO_COUNTS, 1),
};

#define ASSERT_PADDED(member, REALS)                                                          \
    static_assert((0 REALS(ONE)) % 2 == 0 && sizeof(((union measures *)0)->member) % 16 == 0, \
                  #member)
ASSERT_PADDED(event, EVENT_REALS);
ASSERT_PADDED(fetch, FETCH_REALS);
ASSERT_PADDED(op, OP_REALS);
ASSERT_PADDED(edge, EDGE_REALS);
ASSERT_PADDED(range, RANGE_REALS);

#define IS(field) ((fields->set & (field)) != 0)
#define KNOWS(field) ((fields->known & (field)) != 0)

#define ADD(name) sums->name += one.name;

static void add_fetch(struct fetch_measures *sums, const struct fetch_fields *fields, double weight)
{
    bool alive = !IS(FETCH_KILLED);
    struct fetch_measures one = {
        .weight = weight,
        .weighted_latency = weight * fields->latency,
        .latency = fields->latency,
        .refill_latency = fields->refill_latency,
        .samples = 1,
        .completed = IS(FETCH_COMPLETED),
        .l2_misses = IS(FETCH_L2_MISS),
        .ic_known = alive & KNOWS(FETCH_IC_MISS),
        .ic_misses = alive & IS(FETCH_IC_MISS),
        .oc_known = alive & KNOWS(FETCH_OC_MISS),
        .oc_misses = alive & IS(FETCH_OC_MISS),
        .l3_misses = alive & IS(FETCH_L3_MISS),
        .tlb_known = alive,
        .l1_tlb_misses = IS(FETCH_L1_TLB_MISS),
        .l2_tlb_misses = IS(FETCH_L2_TLB_MISS),
        .refill_known = KNOWS(FETCH_REFILL_LATENCY),
        .pages_4k = fields->page_size == PAGE_4K,
        .pages_16k = fields->page_size == PAGE_16K,
        .pages_2m = fields->page_size == PAGE_2M,
        .pages_1g = fields->page_size == PAGE_1G,
    };
    FETCH_REALS(ADD)
    FETCH_COUNTS(ADD)
}

static void add_op(struct op_measures *sums, const struct op_fields *fields, double weight)
{
    enum data_source source = IS(OP_LOAD) ? fields->source : DATA_UNKNOWN;
    struct op_measures one = {
        .weight = weight,
        .weighted_latency = weight * fields->miss_latency,
        .weighted_mispredicts = weight * IS(OP_MISPREDICTED),
        .latency = fields->miss_latency,
        .refill_latency = fields->refill_latency,
        .tag_to_retire = fields->tag_to_retire,
        .completion_to_retire = fields->completion_to_retire,
        .width_bytes = fields->width_bytes,
        .samples = 1,
        .branches = IS(OP_BRANCH),
        .taken = IS(OP_TAKEN),
        .mispredicts = IS(OP_MISPREDICTED),
        .loads = IS(OP_LOAD),
        .stores = IS(OP_STORE),
        .load_misses = KNOWS(OP_MISS_LATENCY),
        .dc_known = KNOWS(OP_DC_MISS),
        .dc_misses = IS(OP_DC_MISS),
        .l2_known = KNOWS(OP_L2_MISS),
        .l2_misses = IS(OP_L2_MISS),
        .tlb_known = KNOWS(OP_L1_TLB_MISS),
        .l1_tlb_misses = IS(OP_L1_TLB_MISS),
        .l2_tlb_misses = IS(OP_L2_TLB_MISS),
        .source_known = source != DATA_UNKNOWN,
        .ccx_known = KNOWS(OP_CCX),
        .from_own_ccx = source == DATA_OWN_CCX,
        .from_other_ccx = source == DATA_OTHER_CCX,
        .from_some_cache = source == DATA_SOME_CACHE,
        .from_dram = source == DATA_DRAM,
        .from_io = source == DATA_IO,
        .from_other_memory = source == DATA_OTHER_MEMORY,
        .from_remote = IS(OP_REMOTE),
        .width_known = fields->width_bytes != 0,
        .locked = IS(OP_LOCKED),
        .misaligned = IS(OP_MISALIGNED),
        .uncached = IS(OP_UNCACHEABLE | OP_WRITE_COMBINING),
    };
    OP_REALS(ADD)
    OP_COUNTS(ADD)
}

void sample_values_take(struct sample_values *values, const struct sample *sample)
{
    /* Whole numbers add up exactly, in any order, and SQLite stores them in fewer bytes. */
    values->weight = rint(sample->weight);
    if (sample->kind == SAMPLE_FETCH)
        values->fetch = sample->fetch;
    else if (sample->kind == SAMPLE_OP)
        values->op = sample->op;
    else
        values->cpu_ns = rint(sample->cpu_ns);
}

static uint16_t latency_of(enum sample_kind kind, const struct sample_values *values)
{
    return kind == SAMPLE_FETCH ? values->fetch.latency
           : kind == SAMPLE_OP  ? values->op.miss_latency
                                : 0;
}

static void add_values(union measures *sums, bool first, enum sample_kind kind,
                       const struct sample_values *values, uint32_t stands_for)
{
    static const union measures ZERO;
    double weight = values->weight * stands_for;
    if (kind == SAMPLE_FETCH) {
        if (first)
            sums->fetch = ZERO.fetch;
        add_fetch(&sums->fetch, &values->fetch, weight);
    } else if (kind == SAMPLE_OP) {
        if (first)
            sums->op = ZERO.op;
        add_op(&sums->op, &values->op, weight);
    } else {
        if (first)
            sums->event = ZERO.event;
        sums->event.weight += weight;
        sums->event.cpu_ns += values->cpu_ns * stands_for;
        sums->event.samples++;
    }
}

uint16_t measures_of_sample(const struct sample *sample, uint32_t stands_for,
                            union measures *measures)
{
    struct sample_values values;
    sample_values_take(&values, sample);
    add_values(measures, true, sample->kind, &values, stands_for);
    return latency_bucket(latency_of(sample->kind, &values));
}

void bucket_sums_add_sample(struct bucket_sums *sums, enum sample_kind kind,
                            const struct sample_values *values)
{
    int index = latency_bucket_index(latency_of(kind, values));
    add_values(&sums->rows[index], !(sums->used >> index & 1), kind, values, 1);
    sums->used |= 1U << index;
    sums->samples++;
}

void bucket_sums_add(struct bucket_sums *sums, const struct fact_layout *layout,
                     const struct bucket_sums *more)
{
    for (uint32_t left = more->used; left; left &= left - 1) {
        int index = __builtin_ctz(left);
        if (sums->used >> index & 1)
            measures_add(layout, &sums->rows[index], &more->rows[index]);
        else
            memcpy(&sums->rows[index], &more->rows[index], layout->size);
    }
    sums->used |= more->used;
    sums->samples += more->samples;
}
