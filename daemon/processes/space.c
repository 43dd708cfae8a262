#include "daemon/processes/space.h"

#include "lib/util/text.h"

enum {
    MAX_MAPPINGS = 65536, /* the kernel's default limit; beyond it, most of ours are stale */
    MAX_PAST_MAPPINGS = 4096,
    USUAL_MAPPINGS = 12, /* a program and its libraries, which come one by one */
};

static struct mapping copy_of(const struct mapping *mapping)
{
    if (mapping->file)
        mapping->file->users++;
    if (mapping->image)
        mapping->image->users++;
    return *mapping;
}

static void mapping_release(struct mapping *mapping)
{
    REFER(mapping->file, NULL);
    REFER(mapping->image, NULL);
}

struct space *space_share(struct space *space)
{
    if (space)
        space->users++;
    return space;
}

void space_release(struct space **held)
{
    struct space *space = TAKE_PTR(*held);
    if (!space || --space->users)
        return;
    vec_for_each(mapping, &space->current)
        mapping_release(mapping);
    vec_for_each(past, &space->past)
        mapping_release(&past->mapping);
    vec_free(&space->current);
    vec_free(&space->past);
    free(space);
}

static struct space *own(struct space **held)
{
    struct space *shared = *held;
    if (shared && shared->users == 1)
        return shared;
    struct space *space = xcalloc(1, sizeof(*space));
    space->users = 1;
    vec_reserve(&space->current, USUAL_MAPPINGS);
    if (shared) {
        vec_for_each(mapping, &shared->current)
            vec_push(&space->current, copy_of(mapping));
        vec_for_each(past, &shared->past)
            vec_push(&space->past, (struct past_mapping){copy_of(&past->mapping), past->until_ns});
        space->changed_ns = shared->changed_ns;
        shared->users--;
    }
    return *held = space;
}

size_t space_search(const struct space *space, uint64_t address)
{
    size_t count = space->current.count;
    if (!count)
        return 0;
    const struct mapping *first = space->current.items;
    for (; count > 1; count -= count / 2)
        first += first[count / 2 - 1].end <= address ? count / 2 : 0;
    return first - space->current.items + (first->end <= address);
}

struct mapping *space_find(const struct space *space, uint64_t address, uint64_t time_ns)
{
    if (!space)
        return NULL;
    size_t index = space_search(space, address);
    if (index < space->current.count) {
        struct mapping *mapping = &space->current.items[index];
        if (mapping->start <= address && mapping->since_ns <= time_ns)
            return mapping;
    }
    if (time_ns >= space->changed_ns)
        return NULL;
    for (size_t i = space->past.count; i--;) {
        struct mapping *mapping = &space->past.items[i].mapping;
        if (mapping->start <= address && address < mapping->end && mapping->since_ns <= time_ns &&
            time_ns < space->past.items[i].until_ns)
            return mapping;
    }
    return NULL;
}

static void forget_past(struct space *space, uint64_t horizon_ns)
{
    size_t gone = 0;
    size_t excess = space->past.count >= MAX_PAST_MAPPINGS ? space->past.count / 2 : 0;
    while (gone < space->past.count &&
           (gone < excess || space->past.items[gone].until_ns <= horizon_ns))
        mapping_release(&space->past.items[gone++].mapping);
    if (!gone)
        return;
    space->past.count -= gone;
    memmove(space->past.items, space->past.items + gone,
            space->past.count * sizeof(*space->past.items));
}

/* Puts `added`, or nothing, in the place of whatever lies from `start` to `end`. */
static void replace(struct space *space, uint64_t start, uint64_t end, uint64_t time_ns,
                    const struct mapping *added)
{
    struct mapping pieces[3];
    size_t count = 0, first = space_search(space, start), last = first;
    while (last < space->current.count && space->current.items[last].start < end)
        last++;
    if (first < last && space->current.items[first].start < start) {
        pieces[count] = copy_of(&space->current.items[first]);
        pieces[count++].end = start;
    }
    if (added)
        pieces[count++] = copy_of(added);
    if (first < last && space->current.items[last - 1].end > end) {
        pieces[count] = copy_of(&space->current.items[last - 1]);
        pieces[count++].start = end;
    }
    for (size_t i = first; i < last; i++)
        vec_push(&space->past, (struct past_mapping){space->current.items[i], time_ns});

    if (first < last && time_ns > space->changed_ns)
        space->changed_ns = time_ns;

    vec_reserve(&space->current, space->current.count + count + 1);
    struct mapping *items = space->current.items;
    memmove(items + first + count, items + last, (space->current.count - last) * sizeof(*items));
    memcpy(items + first, pieces, count * sizeof(*items));
    space->current.count += count - (last - first);
}

/* Files are spared: a process has few, and only they have names. */
static void drop_older_anonymous(struct space *space)
{
    uint64_t mean_ns = 0;
    vec_for_each(mapping, &space->current)
        mean_ns += mapping->since_ns / space->current.count;
    size_t kept = 0;
    vec_for_each(mapping, &space->current) {
        if (mapping->kind != MAPPING_ANONYMOUS || mapping->since_ns > mean_ns)
            space->current.items[kept++] = *mapping;
    }
    space->current.count = kept;
}

void space_add(struct space **held, const struct mapping *mapping, uint64_t horizon_ns)
{
    if (mapping->start >= mapping->end)
        return;
    /* A JIT compiler changes the protection of the same pages all the time. */
    const struct mapping *old = space_find(*held, mapping->start, UINT64_MAX);
    if (old && mapping->kind == MAPPING_ANONYMOUS && old->kind == MAPPING_ANONYMOUS &&
        old->end >= mapping->end)
        return;

    struct space *space = own(held);
    forget_past(space, horizon_ns);
    if (space->current.count == MAX_MAPPINGS)
        drop_older_anonymous(space);
    replace(space, mapping->start, mapping->end, mapping->since_ns,
            space->current.count <= MAX_MAPPINGS ? mapping : NULL);
}

void space_remove(struct space **held, uint64_t start, uint64_t end, uint64_t time_ns,
                  uint64_t horizon_ns)
{
    if (!*held || start >= end)
        return;
    struct space *space = own(held);
    forget_past(space, horizon_ns);
    replace(space, start, end, time_ns, NULL);
}

enum mapping_kind mapping_kind_of(const char *path)
{
    static const char *const ANONYMOUS[] = {"//", "/dev/zero", "/anon_hugepage", "/SYSV"};
    if (text_equal(path, "[heap]"))
        return MAPPING_HEAP;
    if (text_starts_with(path, "[stack"))
        return MAPPING_STACK;
    for (size_t i = 0; i < ARRAY_SIZE(ANONYMOUS); i++)
        if (text_starts_with(path, ANONYMOUS[i]))
            return MAPPING_ANONYMOUS;
    return !*path || text_starts_with(path, "[anon") ? MAPPING_ANONYMOUS : MAPPING_FILE;
}
