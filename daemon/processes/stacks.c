/*
 * Turns call chains into stacks of functions. The kernel follows frame pointers and cannot know
 * where they went astray, so a stack counts as whole only if it reaches the start of its thread.
 */
#include "daemon/processes/state.h"

static uint32_t cut_function(struct locator *locator)
{
    if (!locator->cut_function)
        locator->cut_function =
            code_placeless(locator, NULL, START_CUT, "[cut]", NULL).place.function;
    return locator->cut_function;
}

/*
 * An IBS chain begins where the interrupt landed, a little after the sampled instruction. If the
 * sampled function has made a call since, it is a little way down the chain. Otherwise it takes the
 * place of the first frame, whose callers are its callers too. Returns the index of its caller.
 */
static size_t first_caller(struct lookup *lookup, const struct spot *leaf, const uint64_t *chain,
                           size_t depth)
{
    enum {
        MAX_CALLS_SINCE = 3
    };
    const struct sample *sample = lookup->sample;
    if (!depth || chain[0] == sample->ip || !leaf->mapping)
        return 1;
    for (size_t i = 0; i < depth && i <= MAX_CALLS_SINCE; i++)
        if (code_locate(lookup, chain[i] - (i > 0), sample->kernel).place.function ==
            leaf->place.function)
            return i + 1;
    return 1;
}

/* Lets the waits for memory overlap. */
static void prefetch_frames(const struct lookup *lookup, const uint64_t *chain, size_t depth)
{
    for (size_t i = 1; i < depth; i++)
        if (in_last_mapping(lookup, chain[i]))
            __builtin_prefetch(function_cache_set(lookup->locator->functions,
                                                  lookup->last->image_serial,
                                                  chain[i] - 1 - lookup->last->base));
}

/* Returns whether the chain is whole. */
static bool add_user_frames(struct lookup *lookup, size_t first, struct spot last)
{
    const struct sample *sample = lookup->sample;
    bool whole = last.outermost;
    bool left_the_library = false;
    prefetch_frames(lookup, sample->user_frames, sample->user_depth);
    for (size_t i = first; i < sample->user_depth; i++) {
        /* A return address may be the first byte of the next function. */
        struct spot spot = code_locate(lookup, sample->user_frames[i] - (i > 0), false);
        if (!spot.mapping && i > 0)
            break;
        const struct image *image = last.mapping ? last.mapping->image : NULL;
        left_the_library |= last.mapping && !(image && image->starts_threads);
        vec_push(&lookup->locator->frames, spot.place.function);
        whole |= spot.outermost;
        last = spot;
    }
    if (whole || !left_the_library || !last.mapping || !last.mapping->image ||
        !last.mapping->image->starts_threads || lookup->waiting)
        return whole;
    /* In a stripped C library, the functions that call main() and start threads have no names. */
    return !catalog_function_info(lookup->locator->catalog, last.place.function)->name;
}

void stack_locate(struct lookup *lookup, const struct spot *leaf, struct located_sample *located)
{
    const struct sample *sample = lookup->sample;
    struct locator *locator = lookup->locator;
    if (!sample->kernel_depth && !sample->user_depth)
        return;
    locator->frames.count = 0;
    vec_push(&locator->frames, leaf->place.function);

    bool whole = true;
    if (sample->kernel) {
        prefetch_frames(lookup, sample->kernel_frames, sample->kernel_depth);
        for (size_t i = first_caller(lookup, leaf, sample->kernel_frames, sample->kernel_depth);
             i < sample->kernel_depth; i++)
            vec_push(&locator->frames,
                     code_locate(lookup, sample->kernel_frames[i] - 1, true).place.function);
        /* A kernel thread has no user part, though old kernels give it one frame of 0. */
        if (sample->user_depth && sample->user_frames[0])
            whole = add_user_frames(lookup, 0, (struct spot){0});
    } else {
        whole = add_user_frames(
            lookup, first_caller(lookup, leaf, sample->user_frames, sample->user_depth), *leaf);
    }
    if (!whole || sample->depth_limit_reached || locator->frames.count >= UINT16_MAX) {
        locator->frames.count =
            locator->frames.count < UINT16_MAX ? locator->frames.count : UINT16_MAX - 1;
        vec_push(&locator->frames, cut_function(locator));
    }

    uint32_t *frames = locator->frames.items;
    for (size_t low = 0, high = locator->frames.count - 1; low < high; low++, high--) {
        uint32_t inner = frames[low];
        frames[low] = frames[high];
        frames[high] = inner;
    }
    located->frames = frames;
    located->depth = locator->frames.count;
}
