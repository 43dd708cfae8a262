#include "cli/annotate/origins.h"

#include <dwarf.h>
#include <string.h>

#include "lib/util/alloc.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"

enum {
    MAX_NESTING = 256
};

struct function_search {
    uint64_t address;
    struct origins *origins;
};

static int check_function(Dwarf_Die *function, void *context)
{
    struct function_search *search = context;
    if (dwarf_haspc(function, search->address) != 1)
        return DWARF_CB_OK;
    search->origins->function = *function;
    search->origins->has_function = true;
    return DWARF_CB_ABORT;
}

/* Walks the units, since dwarf_addrdie() needs .debug_aranges, which clang does not write. */
bool origins_find(Dwarf *dwarf, uint64_t address, struct origins *origins)
{
    *origins = (struct origins){0};
    Dwarf_CU *unit = NULL;
    uint8_t type = 0;
    while (dwarf_get_units(dwarf, unit, &unit, NULL, &type, &origins->unit, NULL) == 0) {
        if (dwarf_haspc(&origins->unit, address) != 1)
            continue;
        Dwarf_Die entries = origins->unit;
        if (type == DW_UT_skeleton)
            dwarf_cu_info(unit, NULL, NULL, NULL, &entries, NULL, NULL, NULL);
        if (entries.addr)
            dwarf_getfuncs(&entries, check_function, &(struct function_search){address, origins},
                           0);
        return true;
    }
    return false;
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_haspc(&child, address) == 1) {
            *scope = child;
            return true;
        }
    }
    return false;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

static char *describe_call(Dwarf_Die *call)
{
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    const char *file = NULL;
    if (dwarf_diecu(call, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
    const char *name = dwarf_diename(call);
    return xasprintf("%s at %s:%lu", name ? name : "?", file ? basename(file) : "?",
                     number_of(call, DW_AT_call_line));
}

static char *describe_inlining(Dwarf_Die scope, uint64_t address)
{
    _cleanup_free_ char *chain = NULL;
    for (int depth = 0; depth < MAX_NESTING && enter_scope(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        _cleanup_free_ char *call = describe_call(&scope);
        _cleanup_free_ char *outer = chain;
        chain = outer ? xasprintf("%s, in %s", call, outer) : xstrdup(call);
    }
    return text_clean(chain);
}

struct origin origin_at(struct origins *origins, uint64_t address)
{
    struct origin origin = {0};
    Dwarf_Line *line = dwarf_getsrc_die(&origins->unit, address);
    const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    if (file && dwarf_lineno(line, &origin.line) == 0 && origin.line > 0) {
        Dwarf_Attribute attribute;
        const char *folder =
            dwarf_formstring(dwarf_attr(&origins->unit, DW_AT_comp_dir, &attribute));
        origin.file = file[0] != '/' && folder && folder[0] == '/'
                          ? xasprintf("%s/%s", folder, file)
                          : xstrdup(file);
    }
    if (origins->has_function)
        origin.inlined = describe_inlining(origins->function, address);
    return origin;
}

void origin_deinit(struct origin *origin)
{
    free(origin->file);
    free(origin->inlined);
}
