/* Go programs keep their functions' names for stack traces, also when stripped. Go 1.18 or later.
 */
#include <gelf.h>

#include "lib/symbols/elf_symbols.h"
#include "lib/util/cursor.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

struct header {
    uint32_t magic;
    uint8_t unused[3];
    uint8_t pointer_size;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text; /* the address that entries count from; 0 if it is set at run time */
    uint64_t names;
    uint64_t other_tables[3];
    uint64_t functions; /* pairs of entry and description, and a last entry that ends the text */
};

static struct cursor cursor_at(const Elf_Data *data, uint64_t position)
{
    struct cursor cursor = cursor_over(data->d_buf, data->d_size);
    cursor_take(&cursor, position, 1);
    return cursor;
}

bool elf_add_go_functions(Elf *elf, struct table_builder *builder)
{
    const Elf_Data *data = elf_rawdata(elf_section_named(elf, ".gopclntab")
                                           ?: elf_section_named(elf, ".data.rel.ro.gopclntab"),
                                       NULL);
    if (!data || !data->d_buf)
        return false;
    struct header header;
    struct cursor cursor = cursor_at(data, 0);
    cursor_read(&cursor, &header, sizeof(header));
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.pointer_size != sizeof(uint64_t) || !header.text)
        return false;

    struct cursor functions = cursor_at(data, header.functions);
    uint32_t entry = cursor_u32(&functions);
    for (uint64_t i = 0; i < header.function_count; i++) {
        struct cursor description = cursor_at(data, header.functions + cursor_u32(&functions));
        uint32_t end = cursor_u32(&functions);
        if (functions.failed || cursor_u32(&description) != entry || end < entry)
            return false;
        struct cursor names = cursor_at(data, header.names + cursor_u32(&description));
        const char *name = cursor_string(&names);
        if (*name)
            vec_push(&builder->lists[SYMBOL_FUNCTION],
                     (struct raw_symbol){
                         .start = header.text + entry, .size = end - entry, .name = name});
        entry = end;
    }
    return true;
}
