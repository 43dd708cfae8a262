/* The extents of functions, from .eh_frame, which stripping leaves in place. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "lib/symbols/elf_symbols.h"
#include "lib/util/cursor.h"

/* The forms that linkers write; any other fails the cursor. */
static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, bool wide)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return wide ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

static uint8_t address_encoding(const Dwarf_CIE *cie, bool wide)
{
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data), wide);
        if (data.failed)
            return DW_EH_PE_omit;
    }
    return DW_EH_PE_absptr;
}

void elf_add_unwind_entries(Elf *elf, struct table_builder *builder)
{
    Elf_Scn *section = elf_section_named(elf, ".eh_frame");
    Elf_Data *data = elf_rawdata(section, NULL);
    const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
    GElf_Shdr header;
    if (!data || !data->d_buf || !ident || !gelf_getshdr(section, &header))
        return;

    bool wide = ident[EI_CLASS] == ELFCLASS64;
    Dwarf_Off known_cie = -1, next = 0;
    uint8_t encoding = DW_EH_PE_omit;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0; at = next) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != known_cie) {
            Dwarf_CFI_Entry cie;
            Dwarf_Off after = 0;
            known_cie = entry.fde.CIE_pointer;
            bool found = dwarf_next_cfi(ident, data, true, known_cie, &after, &cie) == 0 &&
                         dwarf_cfi_cie_p(&cie);
            encoding = found ? address_encoding(&cie.cie, wide) : DW_EH_PE_omit;
        }

        struct cursor fields = cursor_over(entry.fde.start, entry.fde.end - entry.fde.start);
        uint64_t start = read_encoded(&fields, encoding, wide);
        uint64_t size = read_encoded(&fields, encoding, wide);
        if ((encoding & 0xf0) == DW_EH_PE_pcrel)
            start += header.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf);
        else if (encoding & 0xf0)
            continue;
        if (!fields.failed && size <= UINT32_MAX)
            vec_push(&builder->lists[SYMBOL_UNWIND],
                     (struct raw_symbol){.start = start, .size = size});
    }
}
