#include "lib/symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "lib/util/text.h"

struct output {
    char *text;
    size_t size;
    size_t length;
    jmp_buf full;
};

/* A short symbol can stand for gigabytes of text, so the demangler is not left to finish. */
static void collect(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    size_t room = output->size - 1 - output->length;
    size_t taken = length < room ? length : room;
    memcpy(output->text + output->length, piece, taken);
    output->length += taken;
    output->text[output->length] = '\0';
    if (taken < length)
        longjmp(output->full, 1);
}

static bool demangle_into(const char *symbol, struct output *output)
{
    if (setjmp(output->full)) {
        memcpy(output->text + output->size - sizeof("..."), "...", sizeof("..."));
        return true;
    }
    /* Rust goes first: its legacy symbols, which end in a hash, are valid C++ ones too. */
    if ((symbol[1] == 'R' || strstr(symbol, "17h")) &&
        rust_demangle_callback(symbol, 0, collect, output)) {
        if (strstr(symbol, "E.cold") || (symbol[1] == 'R' && strstr(symbol, ".cold")))
            collect(" [clone .cold]", strlen(" [clone .cold]"), output);
        return true;
    }
    output->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                      collect, output);
}

static void remove_numbered_part(char *symbol, const char *marker)
{
    char *part = strstr(symbol, marker);
    if (!part)
        return;
    const char *rest = part + strlen(marker);
    if (!isdigit((unsigned char)*rest))
        return;
    rest += strspn(rest, "0123456789");
    if (!*rest || *rest == '.')
        memmove(part, rest, strlen(rest) + 1);
}

size_t symbol_readable_name(const char *symbol, bool demangle, char *name, size_t size)
{
    demangle = demangle && symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
    size_t undotted = strchrnul(symbol, '.') - symbol;
    if (!demangle && undotted < size && !symbol[undotted]) {
        *(char *)mempcpy(name, symbol, undotted) = '\0';
        return undotted;
    }

    char bare[MAX_MANGLED_SIZE];
    *(char *)mempcpy(bare, symbol, strnlen(symbol, sizeof(bare) - 1)) = '\0';
    if (strchr(bare, '.')) {
        remove_numbered_part(bare, ".llvm.");
        remove_numbered_part(bare, ".__uniq.");
        remove_numbered_part(bare, ".lto_priv.");
    }

    const char *ending = "";
    if (demangle) {
        char *at = strchrnul(bare, '@');
        ending = text_equal(at, "@plt") ? "@plt" : "";
        *at = '\0';
        struct output output = {.text = name, .size = size - strlen(ending)};
        if (demangle_into(bare, &output) && output.length) {
            memcpy(name + output.length, ending, strlen(ending) + 1);
            return output.length + strlen(ending);
        }
    }
    size_t length = strnlen(bare, size - 1 - strlen(ending));
    memcpy(mempcpy(name, bare, length), ending, strlen(ending) + 1);
    return length + strlen(ending);
}
