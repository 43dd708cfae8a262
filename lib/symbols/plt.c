/*
 * Names PLT entries "name@plt". Linkers differ in the order and shape of the entries, so each one
 * is decoded for the GOT slot that it jumps through, and that slot's relocation gives the name.
 */
#include <gelf.h>
#include <string.h>

#include "lib/symbols/elf_symbols.h"
#include "lib/util/hashmap.h"

struct slot {
    uint64_t key; /* address */
    const char *name;
    uint64_t resolver; /* without a name: the function that picks an implementation */
};

struct resolver {
    uint64_t key; /* address */
    const char *name;
};

static bool fills_code_slot(int machine, uint64_t type)
{
    if (machine == EM_X86_64)
        return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
               type == R_X86_64_IRELATIVE;
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_IRELATIVE;
}

static void read_slots(Elf *elf, int machine, const char *section_name, struct hashmap *slots)
{
    Elf_Scn *section = elf_section_named(elf, section_name);
    Elf_Data *relocations = elf_getdata(section, NULL);
    GElf_Shdr header, symbols_header = {0};
    if (!relocations || !gelf_getshdr(section, &header))
        return;
    Elf_Scn *symbols = elf_getscn(elf, header.sh_link);
    gelf_getshdr(symbols, &symbols_header);

    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        if (!fills_code_slot(machine, GELF_R_TYPE(relocation.r_info)))
            continue;
        struct slot *slot = hashmap_put(slots, &relocation.r_offset, NULL);
        int index = GELF_R_SYM(relocation.r_info);
        GElf_Sym symbol;
        if (!index)
            slot->resolver = relocation.r_addend;
        else if (gelf_getsym(elf_getdata(symbols, NULL), index, &symbol))
            slot->name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
    }
}

static void name_resolved_slots(struct hashmap *slots, const raw_symbols *functions)
{
    _deinit_(hashmap_deinit) struct hashmap resolvers = HASHMAP_OF(struct resolver);
    hashmap_for_each(struct slot, slot, slots)
        if (slot->resolver)
            hashmap_put(&resolvers, &slot->resolver, NULL);
    vec_for_each(function, functions) {
        struct resolver *resolver = hashmap_find(&resolvers, &function->start);
        if (resolver && (!resolver->name || strlen(function->name) < strlen(resolver->name)))
            resolver->name = function->name;
    }
    hashmap_for_each(struct slot, slot, slots) {
        const struct resolver *resolver = hashmap_find(&resolvers, &slot->resolver);
        if (resolver)
            slot->name = resolver->name;
    }
}

/* jmp *slot(%rip), after whatever the linker puts first. */
static const struct slot *x86_slot(const uint8_t *code, size_t size, uint64_t address,
                                   const struct hashmap *slots)
{
    for (size_t i = 0; i + 6 <= size; i++) {
        if (code[i] != 0xff || code[i + 1] != 0x25)
            continue;
        int32_t distance = 0;
        memcpy(&distance, code + i + 2, sizeof(distance));
        const struct slot *slot = hashmap_find(slots, &(uint64_t){address + i + 6 + distance});
        if (slot)
            return slot;
    }
    return NULL;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static const struct slot *arm64_slot(const uint8_t *code, uint64_t address,
                                     const struct hashmap *slots)
{
    uint32_t words[2];
    memcpy(words, code, sizeof(words));
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
        return NULL;
    uint32_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
    int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;
    return hashmap_find(
        slots, &(uint64_t){(address & ~UINT64_C(0xfff)) + distance + (words[1] >> 10 & 0xfff) * 8});
}

static size_t x86_entry_size(const GElf_Shdr *header, const uint8_t *code)
{
    if (header->sh_entsize == 8 || header->sh_entsize == 16)
        return header->sh_entsize;
    bool padded_jump = code[0] == 0xff && code[1] == 0x25 && code[6] == 0x66 && code[7] == 0x90;
    return padded_jump ? 8 : 16;
}

static void add_section(Elf_Scn *section, int machine, const struct hashmap *slots,
                        struct table_builder *builder)
{
    Elf_Data *data = elf_rawdata(section, NULL);
    GElf_Shdr header;
    if (!data || !data->d_buf || data->d_size < 8 || !gelf_getshdr(section, &header))
        return;
    const uint8_t *code = data->d_buf;
    size_t size = machine == EM_X86_64 ? x86_entry_size(&header, code) : 16;
    for (size_t at = 0; at + size <= data->d_size; at += machine == EM_X86_64 ? size : 4) {
        uint64_t address = header.sh_addr + at;
        const struct slot *slot = machine == EM_X86_64 ? x86_slot(code + at, size, address, slots)
                                                       : arm64_slot(code + at, address, slots);
        if (!slot || !slot->name)
            continue;
        _cleanup_free_ char *name = xasprintf("%s@plt", slot->name);
        vec_push(&builder->lists[SYMBOL_FUNCTION],
                 (struct raw_symbol){.start = address,
                                     .size = size,
                                     .name = table_builder_text(builder, name, strlen(name))});
    }
}

void elf_add_plt_entries(Elf *elf, struct table_builder *builder)
{
    static const char *const SECTIONS[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return;

    _deinit_(hashmap_deinit) struct hashmap slots = HASHMAP_OF(struct slot);
    read_slots(elf, header.e_machine, ".rela.plt", &slots);
    if (elf_section_named(elf, ".plt.got") || elf_section_named(elf, ".iplt"))
        read_slots(elf, header.e_machine, ".rela.dyn", &slots);
    name_resolved_slots(&slots, &builder->lists[SYMBOL_FUNCTION]);
    for (size_t i = 0; i < ARRAY_SIZE(SECTIONS); i++)
        add_section(elf_section_named(elf, SECTIONS[i]), header.e_machine, &slots, builder);
}
