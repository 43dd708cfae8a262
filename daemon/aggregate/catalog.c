#include "daemon/aggregate/catalog.h"

#include "daemon/aggregate/pool.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"

enum {
    MAX_TEXT_BYTES = 4096,
    MIN_GROWTH_FOR_SWEEP = 4096,
};

static const char OTHER[] = "[other]";

struct build {
    struct build_info info;
    uint32_t other; /* its [other] function */
};

struct function {
    uint32_t other_in_image;
    uint32_t other_in_mode;
    struct function_info info;
};

struct owner {
    uint32_t without_process;
    uint32_t service_only;
    struct owner_info info;
};

struct catalog {
    struct pool builds;
    struct pool functions;
    struct pool owners;
    uint32_t other_function[2]; /* user, kernel */
    uint32_t other_owner;
    uint32_t generation;
    size_t entries_after_sweep;
};

static char *keep_text(const char *text)
{
    _cleanup_free_ char *cut = text ? xstrndup(text, MAX_TEXT_BYTES) : NULL;
    return text_clean(cut);
}

static struct digest digest_of(const char *text)
{
    return hash_text(text ? text : "");
}

static void release_build(void *entry)
{
    struct build_info *info = &((struct build *)entry)->info;
    free((char *)info->build_id);
    free((char *)info->image);
    free((char *)info->path);
}

static void release_function(void *entry)
{
    struct function_info *info = &((struct function *)entry)->info;
    free((char *)info->name);
    free((char *)info->mangled);
}

static void release_owner(void *entry)
{
    struct owner_info *info = &((struct owner *)entry)->info;
    free((char *)info->service);
    free((char *)info->cgroup);
    free((char *)info->unit);
    free((char *)info->comm);
    free((char *)info->thread);
}

uint32_t catalog_function(struct catalog *catalog, const struct function_info *info)
{
    /* With and without a name are two entries, because entries never change. */
    int64_t identity[] = {info->build, info->start, info->size, info->name != NULL};
    bool added = false;
    uint32_t number =
        pool_intern(&catalog->functions, hash_bytes(identity, sizeof(identity)), &added);
    if (!added)
        return number;

    const struct build *build = pool_at(&catalog->builds, info->build);
    uint32_t other_in_mode = catalog->other_function[build->info.kernel];
    struct function *function = pool_at(&catalog->functions, number);
    *function = (struct function){build->other ? build->other : number,
                                  other_in_mode ? other_in_mode : number, *info};
    function->info.name = keep_text(info->name);
    function->info.mangled = keep_text(info->mangled);
    return number;
}

uint32_t catalog_build(struct catalog *catalog, const struct build_info *info)
{
    struct digest identity[] = {digest_of(info->build_id), digest_of(info->image), {info->kernel}};
    bool added = false;
    uint32_t number = pool_intern(&catalog->builds, hash_bytes(identity, sizeof(identity)), &added);
    if (!added)
        return number;

    struct build *build = pool_at(&catalog->builds, number);
    *build = (struct build){
        {keep_text(info->build_id), keep_text(info->image), keep_text(info->path), info->kernel}};
    build->other = catalog_function(catalog, &(struct function_info){.build = number,
                                                                     .start = START_OTHER,
                                                                     .address = ADDRESS_UNKNOWN,
                                                                     .name = OTHER});
    return number;
}

/* The two last arguments are 0 where the owner is its own coarser form. */
static uint32_t intern_owner(struct catalog *catalog, const struct owner_info *info,
                             uint32_t without_process, uint32_t service_only)
{
    struct digest identity[] = {
        digest_of(info->service),
        digest_of(info->cgroup),
        digest_of(info->unit),
        digest_of(info->comm),
        digest_of(info->thread),
        {info->pid, info->tid},
        {info->node},
    };
    bool added = false;
    uint32_t number = pool_intern(&catalog->owners, hash_bytes(identity, sizeof(identity)), &added);
    if (added)
        *(struct owner *)pool_at(&catalog->owners, number) = (struct owner){
            without_process ? without_process : number,
            service_only ? service_only : number,
            {keep_text(info->service), keep_text(info->cgroup), keep_text(info->unit),
             keep_text(info->comm), keep_text(info->thread), info->pid, info->tid, info->node},
        };
    return number;
}

uint32_t catalog_owner(struct catalog *catalog, const struct owner_info *info)
{
    struct owner_info coarse = {.service = info->service, .pid = -1, .tid = -1, .node = -1};
    uint32_t service_only = intern_owner(catalog, &coarse, 0, 0);
    coarse.cgroup = info->cgroup;
    coarse.unit = info->unit;
    coarse.comm = info->comm;
    uint32_t without_process = intern_owner(catalog, &coarse, 0, service_only);
    return intern_owner(catalog, info, without_process, service_only);
}

struct catalog *catalog_create(void)
{
    struct catalog *catalog = xcalloc(1, sizeof(*catalog));
    pool_init(&catalog->builds, sizeof(struct build), release_build);
    pool_init(&catalog->functions, sizeof(struct function), release_function);
    pool_init(&catalog->owners, sizeof(struct owner), release_owner);
    catalog->generation = 1;
    for (int kernel = 0; kernel < 2; kernel++) {
        uint32_t build = catalog_build(catalog, &(struct build_info){"", OTHER, NULL, kernel});
        catalog->other_function[kernel] = ((struct build *)pool_at(&catalog->builds, build))->other;
    }
    catalog->other_owner = catalog_owner(
        catalog, &(struct owner_info){.service = OTHER, .pid = -1, .tid = -1, .node = -1});
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    if (!catalog)
        return;
    pool_deinit(&catalog->builds);
    pool_deinit(&catalog->functions);
    pool_deinit(&catalog->owners);
    free(catalog);
}

uint32_t catalog_generation(const struct catalog *catalog)
{
    return catalog->generation;
}

const struct build_info *catalog_build_info(const struct catalog *catalog, uint32_t build)
{
    return &((const struct build *)pool_at(&catalog->builds, build))->info;
}

const struct function_info *catalog_function_info(const struct catalog *catalog, uint32_t function)
{
    return &((const struct function *)pool_at(&catalog->functions, function))->info;
}

const struct owner_info *catalog_owner_info(const struct catalog *catalog, uint32_t owner)
{
    return &((const struct owner *)pool_at(&catalog->owners, owner))->info;
}

uint32_t catalog_fold_function(const struct catalog *catalog, uint32_t function,
                               enum fold_step step)
{
    if (step < FOLD_IMAGE)
        return function;
    const struct function *entry = pool_at(&catalog->functions, function);
    return step == FOLD_IMAGE ? entry->other_in_image : entry->other_in_mode;
}

uint32_t catalog_fold_owner(const struct catalog *catalog, uint32_t owner, enum fold_step step)
{
    if (step == FOLD_NOTHING)
        return owner;
    if (step == FOLD_ALL)
        return catalog->other_owner;
    const struct owner *entry = pool_at(&catalog->owners, owner);
    return step == FOLD_PROCESS ? entry->without_process : entry->service_only;
}

static size_t count_entries(const struct catalog *catalog)
{
    return catalog->functions.numbers.count + catalog->owners.numbers.count;
}

bool catalog_wants_sweep(const struct catalog *catalog)
{
    size_t before = catalog->entries_after_sweep;
    return count_entries(catalog) > before + before / 2 + MIN_GROWTH_FOR_SWEEP;
}

void catalog_mark_function(struct catalog *catalog, uint32_t function)
{
    if (!pool_mark(&catalog->functions, function))
        return;
    const struct function *entry = pool_at(&catalog->functions, function);
    pool_mark(&catalog->builds, entry->info.build);
    pool_mark(&catalog->functions, entry->other_in_image);
}

void catalog_mark_owner(struct catalog *catalog, uint32_t owner)
{
    const struct owner *entry = pool_at(&catalog->owners, owner);
    pool_mark(&catalog->owners, owner);
    pool_mark(&catalog->owners, entry->without_process);
    pool_mark(&catalog->owners, entry->service_only);
}

void catalog_sweep(struct catalog *catalog)
{
    catalog_mark_function(catalog, catalog->other_function[0]);
    catalog_mark_function(catalog, catalog->other_function[1]);
    catalog_mark_owner(catalog, catalog->other_owner);
    pool_sweep(&catalog->builds);
    pool_sweep(&catalog->functions);
    pool_sweep(&catalog->owners);
    catalog->entries_after_sweep = count_entries(catalog);
    catalog->generation++;
}
