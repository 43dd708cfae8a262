#include "lib/symbols/kallsyms.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/symbols/builder.h"
#include "lib/util/text.h"

enum {
    CHUNK_SIZE = 64 * 1024,
    /* For a symbol that nothing follows. Larger functions are rare, and lose only their tail. */
    LAST_SYMBOL_SIZE = 4096,
    MAX_SYMBOL_SIZE = 1 << 20,
};

struct reading {
    struct kallsyms *kallsyms;
    struct table_builder core;
    struct table_builder *modules; /* one for each of kallsyms->modules */
    size_t last_module;
};

void kallsyms_list_modules(struct kallsyms *kallsyms)
{
    _cleanup_fclose_ FILE *list = fopen("/proc/modules", "re");
    _cleanup_free_ char *line = NULL;
    for (size_t room = 0; list && getline(&line, &room, list) > 0;) {
        struct kernel_module module = {0};
        if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, module.name, &module.size,
                   &module.base) != 3 ||
            !module.base)
            continue;
        _cleanup_free_ char *notes =
            xasprintf("/sys/module/%s/notes/.note.gnu.build-id", module.name);
        build_id_from_notes(notes, module.build_id);
        vec_push(&kallsyms->modules, module);
    }
}

static void add_symbol(struct table_builder *builder, uint64_t address, char type, const char *name)
{
    struct raw_symbol symbol = {.start = address, .size = MAX_SYMBOL_SIZE, .open_ended = true};
    bool code = type == 't' || type == 'T' || type == 'w' || type == 'W';
    /* Data, the padding before a function and the end of a section only end what precedes them. */
    bool mark = *name == '_' && (text_starts_with(name, "__pfx_") || text_equal(name, "_etext") ||
                                 text_equal(name, "_einittext"));
    if (code && *name != '$' && !mark)
        symbol.name = table_builder_text(builder, name, strlen(name));
    symbol.binding = type == 'T' ? BINDING_GLOBAL : type == 't' ? BINDING_LOCAL : BINDING_WEAK;

    raw_symbols *list = &builder->lists[SYMBOL_FUNCTION];
    const struct raw_symbol *last = list->count ? &list->items[list->count - 1] : NULL;
    if (symbol.name || !last || last->name || last->start > address || !builder->flags)
        vec_push(list, symbol);
}

static void add_module_symbol(struct reading *reading, uint64_t address, char type,
                              const char *name, const char *owner)
{
    struct kallsyms *kallsyms = reading->kallsyms;
    if (text_equal(owner, "bpf") || text_starts_with(owner, "__builtin__")) {
        if (kallsyms->core_wanted)
            vec_push(&kallsyms->loose, (struct loose_symbol){address, 0, xstrdup(name)});
        return;
    }
    for (size_t tried = 0; tried < kallsyms->modules.count; tried++) {
        size_t i = (reading->last_module + tried) % kallsyms->modules.count;
        const struct kernel_module *module = &kallsyms->modules.items[i];
        if (!text_equal(module->name, owner))
            continue;
        reading->last_module = i;
        if (module->wanted && address - module->base < module->size)
            add_symbol(&reading->modules[i], address, type, name);
        return;
    }
}

/* strtoull() would take a fifth of the time for the whole file. */
static uint64_t take_hex(char **text)
{
    uint64_t value = 0;
    for (char digit; isxdigit((unsigned char)(digit = **text)); ++*text)
        value = value << 4 | ((digit & 15) + 9 * (digit >> 6));
    return value;
}

/* "ffffffffc0a01000 t name\t[module]" */
static void add_line(struct reading *reading, char *line)
{
    char *rest = line;
    uint64_t address = take_hex(&rest);
    if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return;
    char type = rest[1];
    char *name = rest + 3;
    char *owner = strchr(name, '\t');
    if (owner && owner[1] == '[') {
        *owner = '\0';
        *strchrnul(owner + 2, ']') = '\0';
        add_module_symbol(reading, address, type, name, owner + 2);
        return;
    }
    if (*name == '_' &&
        (text_equal(name, "_text") || (!reading->kallsyms->text && text_equal(name, "_stext"))))
        reading->kallsyms->text = address;
    if (reading->kallsyms->core_wanted)
        add_symbol(&reading->core, address, type, name);
}

static struct symbol_table *finish(struct table_builder *builder, uint64_t base, uint64_t *end)
{
    raw_symbols *list = &builder->lists[SYMBOL_FUNCTION];
    uint64_t last = 0;
    size_t kept = 0;
    vec_for_each(symbol, list) {
        if (symbol->start < base)
            continue;
        symbol->start -= base;
        last = symbol->start > last ? symbol->start : last;
        list->items[kept++] = *symbol;
    }
    list->count = kept;
    vec_push(list, (struct raw_symbol){.start = last + LAST_SYMBOL_SIZE, .open_ended = true});
    *end = base + last + LAST_SYMBOL_SIZE;

    builder->flags = TABLE_NO_ADDRESSES;
    builder->layout = (struct layout){1, {{.file_size = UINT32_MAX, .flags = PF_X}}};
    struct symbol_table *table = table_builder_finish(builder);
    table_builder_deinit(builder);
    return table;
}

static int compare_loose(const void *left, const void *right)
{
    const struct loose_symbol *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void measure_loose_symbols(struct kallsyms *kallsyms)
{
    struct loose_symbol *loose = kallsyms->loose.items;
    size_t count = kallsyms->loose.count;
    if (count)
        qsort(loose, count, sizeof(*loose), compare_loose);
    for (size_t i = 0; i < count; i++) {
        uint64_t gap = i + 1 < count ? loose[i + 1].start - loose[i].start : UINT64_MAX;
        loose[i].size = gap < MAX_SYMBOL_SIZE ? gap : LAST_SYMBOL_SIZE;
    }
}

void kallsyms_read(struct kallsyms *kallsyms, int fd)
{
    _cleanup_free_ struct table_builder *modules =
        xcalloc(kallsyms->modules.count + 1, sizeof(*modules));
    /* The core's symbols come sorted, so one mark is enough for a whole run of data. */
    struct reading reading = {
        kallsyms, {.brief = kallsyms->brief, .flags = TABLE_NO_ADDRESSES}, modules};
    _cleanup_free_ char *chunk = xmalloc(CHUNK_SIZE);
    size_t held = 0;
    for (ssize_t size; (size = read(fd, chunk + held, CHUNK_SIZE - held)) > 0;) {
        char *line = chunk, *end = chunk + held + size;
        for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
            *newline = '\0';
            add_line(&reading, line);
        }
        held = end - line;
        memmove(chunk, line, held);
    }

    if (kallsyms->core_wanted && kallsyms->text)
        kallsyms->core = finish(&reading.core, kallsyms->text, &kallsyms->end);
    table_builder_deinit(&reading.core);
    for (size_t i = 0; i < kallsyms->modules.count; i++) {
        struct kernel_module *module = &kallsyms->modules.items[i];
        uint64_t end = 0;
        if (!module->wanted)
            continue;
        module->table = finish(&modules[i], module->base, &end);
        /* Since Linux 6.4 the size includes data that lies elsewhere. */
        if (end - module->base < module->size)
            module->size = end - module->base;
    }
    measure_loose_symbols(kallsyms);
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    vec_for_each(module, &kallsyms->modules)
        free(module->table);
    vec_free(&kallsyms->modules);
    vec_for_each(symbol, &kallsyms->loose)
        free(symbol->name);
    vec_free(&kallsyms->loose);
    free(TAKE_PTR(kallsyms->core));
}
