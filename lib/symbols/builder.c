#include "lib/symbols/builder.h"

#include <zstd.h>

#include "lib/symbols/demangle.h"
#include "lib/util/hashmap.h"
#include "lib/util/text.h"

enum {
    TEXT_CHUNK_SIZE = 256 * 1024,
    COMPRESSION_LEVEL = -1, /* no entropy coding, whose set-up costs more than a block is worth */
};

typedef VEC(char) bytes;

struct name_use {
    uint64_t hash; /* of the demangled name and the kind */
    const struct raw_symbol *raw;
    struct symbol *symbol;
};

struct packed_names {
    VEC(uint32_t) block_ends;
    bytes blocks;
    bytes suffixes;
};

void table_builder_deinit(struct table_builder *builder)
{
    for (int kind = 0; kind < SYMBOL_KINDS; kind++)
        vec_free(&builder->lists[kind]);
    vec_for_each(text, &builder->texts)
        free(*text);
    vec_free(&builder->texts);
    builder->text_room = 0;
}

const char *table_builder_text(struct table_builder *builder, const char *text, size_t length)
{
    if (length >= MAX_MANGLED_SIZE)
        length = MAX_MANGLED_SIZE - 1;
    if (length >= builder->text_room) {
        vec_push(&builder->texts, xmalloc(TEXT_CHUNK_SIZE));
        builder->text_room = TEXT_CHUNK_SIZE;
    }
    char *copy = builder->texts.items[builder->texts.count - 1] + TEXT_CHUNK_SIZE;
    copy -= builder->text_room;
    memcpy(copy, text, length);
    copy[length] = '\0';
    builder->text_room -= length + 1;
    return copy;
}

#define RETURN_IF_DIFFERENT(a, b)      \
    do {                               \
        if ((a) != (b))                \
            return (a) < (b) ? -1 : 1; \
    } while (0)

/* By address; of aliases, the one that a programmer would write comes first. */
static int compare_places(const void *left, const void *right)
{
    const struct raw_symbol *a = left, *b = right;
    RETURN_IF_DIFFERENT(a->start, b->start);
    if (!a->name || !b->name)
        return !a->name - !b->name;
    RETURN_IF_DIFFERENT(a->open_ended, b->open_ended);
    RETURN_IF_DIFFERENT(strspn(a->name, "_"), strspn(b->name, "_"));
    RETURN_IF_DIFFERENT(a->binding, b->binding);
    RETURN_IF_DIFFERENT(strcspn(a->name, "@"), strcspn(b->name, "@"));
    return strcmp(a->name, b->name);
}

/* kallsyms and JIT maps come in order of address, which leaves only the aliases to sort. */
static void sort_places(raw_symbols *list)
{
    struct raw_symbol *items = list->items;
    for (size_t first = 0, i = 1; i <= list->count; i++) {
        if (i < list->count && items[i].start < items[first].start) {
            qsort(items, list->count, sizeof(*items), compare_places);
            return;
        }
        if (i < list->count && items[i].start == items[first].start)
            continue;
        if (i - first > 1)
            qsort(items + first, i - first, sizeof(*items), compare_places);
        first = i;
    }
}

static uint64_t end_of(const struct raw_symbol *symbol)
{
    return symbol->start + symbol->size;
}

/* Drops aliases and labels inside other symbols, and ends each symbol where the next begins. */
static void remove_overlaps(raw_symbols *list, bool named)
{
    sort_places(list);
    size_t kept = 0;
    vec_for_each(symbol, list) {
        struct raw_symbol *last = kept ? &list->items[kept - 1] : NULL;
        if (end_of(symbol) < symbol->start)
            continue;
        if (last && symbol->start < end_of(last)) {
            bool inside = symbol->open_ended || end_of(symbol) <= end_of(last);
            if (symbol->start == last->start || (inside && !last->open_ended))
                continue;
            last->size = symbol->start - last->start;
        }
        if (symbol->size && (symbol->name || !named))
            list->items[kept++] = *symbol;
    }
    list->count = kept;
}

/* An unwind entry ends an open-ended symbol. It is kept only if no symbol covers all of it. */
static void reconcile_unwind(raw_symbols *functions, raw_symbols *unwind)
{
    size_t next = 0, kept = 0;
    vec_for_each(entry, unwind) {
        while (next < functions->count && end_of(&functions->items[next]) <= entry->start)
            next++;
        struct raw_symbol *function = next < functions->count ? &functions->items[next] : NULL;
        if (function && function->open_ended && function->start <= entry->start) {
            uint64_t end = function->start == entry->start ? end_of(entry) : entry->start;
            if (end < end_of(function))
                function->size = end - function->start;
        }
        if (!function || function->start > entry->start || end_of(function) < end_of(entry))
            unwind->items[kept++] = *entry;
    }
    unwind->count = kept;
    unwind->capacity = kept + 1;
    unwind->items = xreallocarray(unwind->items, unwind->capacity, sizeof(*unwind->items));
}

static bool is_outermost(const char *name)
{
    static const char *const NAMES[] = {
        "main",
        "_start",
        "__libc_start_main",
        "__libc_start_call_main",
        "start_thread",
        "clone",
        "__clone",
        "clone3",
        "__clone3",
        "thread_start",
        "_dl_start",
        "_dl_start_user",
        "runtime.main",
        "runtime.goexit",
        "runtime.goexit.abi0",
        "runtime.mstart",
        "runtime.mstart.abi0",
    };
    for (size_t i = 0; i < ARRAY_SIZE(NAMES); i++)
        if (name[0] == NAMES[i][0] && text_equal(name, NAMES[i]))
            return true;
    return false;
}

static void append_text(bytes *buffer, const char *text)
{
    size_t size = strlen(text) + 1;
    vec_reserve(buffer, buffer->count + size);
    memcpy(buffer->items + buffer->count, text, size);
    buffer->count += size;
}

static void pack_names(const struct table_builder *builder, struct name_use *uses, size_t count,
                       struct packed_names *packed)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    bytes block = {0};
    for (size_t i = 0; i < count; i++) {
        char mangled[MAX_MANGLED_SIZE], name[MAX_NAME_SIZE];
        size_t length = strnlen(uses[i].raw->name, sizeof(mangled) - 1);
        *(char *)mempcpy(mangled, uses[i].raw->name, length) = '\0';
        symbol_readable_name(mangled, !builder->keep_mangled, name, sizeof(name));
        uses[i].hash = hash_text(name).low + (i < builder->lists[SYMBOL_FUNCTION].count);
        uses[i].symbol->outermost = is_outermost(name);
        append_text(&block, name);
        append_text(&block, text_equal(name, mangled) ? "" : mangled);
        if ((i + 1) % NAMES_PER_BLOCK && i + 1 < count)
            continue;

        size_t room = ZSTD_compressBound(block.count);
        vec_reserve(&packed->blocks, packed->blocks.count + room);
        size_t size = ZSTD_compressCCtx(zstd, packed->blocks.items + packed->blocks.count, room,
                                        block.items, block.count, COMPRESSION_LEVEL);
        packed->blocks.count += ZSTD_isError(size) ? 0 : size;
        vec_push(&packed->block_ends, packed->blocks.count);
        block.count = 0;
    }
    vec_free(&block);
    ZSTD_freeCCtx(zstd);
}

/* Rust's file symbols name codegen units, which change from build to build. */
static const char *source_file(const struct raw_symbol *symbol)
{
    return symbol->file && !strstr(symbol->file, "-cgu.") ? basename(symbol->file) : "";
}

static int compare_namesakes(const void *left, const void *right)
{
    const struct name_use *a = left, *b = right;
    RETURN_IF_DIFFERENT(a->hash, b->hash);
    return strcmp(source_file(a->raw), source_file(b->raw))
               ?: strcmp(a->raw->name, b->raw->name) ?: compare_places(a->raw, b->raw);
}

/* Moves the symbols that may share a name to the front, which saves sorting all the others. */
static size_t gather_namesakes(struct name_use *uses, size_t count)
{
    size_t slots = 8 * count + 1, kept = 0;
    _cleanup_free_ uint8_t *seen = xcalloc(slots, 1);
    for (size_t i = 0; i < count; i++)
        seen[uses[i].hash % slots] += seen[uses[i].hash % slots] < 2;
    for (size_t i = 0; i < count; i++)
        if (seen[uses[i].hash % slots] > 1)
            uses[kept++] = uses[i];
    return kept;
}

/* Namesakes get their source file, and a number where that is not enough: "init (a.c) #2". */
static void add_suffixes(struct name_use *uses, size_t count, bytes *suffixes)
{
    count = gather_namesakes(uses, count);
    qsort(uses, count, sizeof(*uses), compare_namesakes);
    enum {
        FILE_SHOWN = 64
    };
    unsigned number = 0;
    for (size_t i = 0; i < count; i++) {
        bool follows = i && uses[i - 1].hash == uses[i].hash;
        if (!follows && (i + 1 == count || uses[i + 1].hash != uses[i].hash))
            continue;
        const char *file = source_file(uses[i].raw);
        bool same_file = follows && strncmp(file, source_file(uses[i - 1].raw), FILE_SHOWN) == 0;
        number = same_file ? number + 1 : 1;

        char suffix[MAX_SUFFIX_SIZE] = "";
        int length = *file ? snprintf(suffix, sizeof(suffix), " (%.*s)", FILE_SHOWN, file) : 0;
        if (number > 1)
            snprintf(suffix + length, sizeof(suffix) - length, " #%u", number);
        uses[i].symbol->suffix = suffixes->count;
        append_text(suffixes, suffix);
    }
}

static char *copy_part(char *to, const void *part, size_t size)
{
    return size ? mempcpy(to, part, size) : to;
}

struct symbol_table *table_builder_finish(struct table_builder *builder)
{
    raw_symbols *lists = builder->lists;
    for (int kind = 0; kind < SYMBOL_KINDS; kind++)
        remove_overlaps(&lists[kind], kind != SYMBOL_UNWIND);
    reconcile_unwind(&lists[SYMBOL_FUNCTION], &lists[SYMBOL_UNWIND]);

    size_t named = lists[SYMBOL_FUNCTION].count + lists[SYMBOL_DATA].count;
    size_t head_size =
        sizeof(struct symbol_table) + (named + lists[SYMBOL_UNWIND].count) * sizeof(struct symbol);
    struct symbol_table *table = xcalloc(1, head_size);
    struct name_use *uses = xcalloc(named + 1, sizeof(*uses));
    size_t index = 0;
    for (int kind = 0; kind < SYMBOL_KINDS; kind++) {
        table->counts[kind] = lists[kind].count;
        vec_for_each(raw, &lists[kind]) {
            table->symbols[index] = (struct symbol){.start = raw->start, .size = raw->size};
            if (index < named)
                uses[index] = (struct name_use){.raw = raw, .symbol = &table->symbols[index]};
            index++;
        }
    }

    struct packed_names packed = {0};
    append_text(&packed.suffixes, "");
    pack_names(builder, uses, named, &packed);
    if (!builder->keep_namesakes)
        add_suffixes(uses, named, &packed.suffixes);
    free(uses);

    size_t ends_size = packed.block_ends.count * sizeof(uint32_t);
    table->size = head_size + ends_size + packed.suffixes.count + packed.blocks.count;
    table->suffixes_size = packed.suffixes.count;
    table->flags = builder->flags;
    table->read_until = builder->read_until;
    table->layout = builder->layout;
    table = xreallocarray(table, table->size, 1);
    char *end = copy_part((char *)table + head_size, packed.block_ends.items, ends_size);
    end = copy_part(end, packed.suffixes.items, packed.suffixes.count);
    copy_part(end, packed.blocks.items, packed.blocks.count);
    vec_free(&packed.block_ends);
    vec_free(&packed.suffixes);
    vec_free(&packed.blocks);
    return table;
}
