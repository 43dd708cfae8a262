#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_MANGLED_SIZE = 8192
};

/*
 * The name to show for a linker symbol, cut to `size`: demangled (C++ with parameters, Rust without
 * its hash), and without what changes from build to build. The demanglers can crash on hostile
 * input, so other people's symbols come here only in the parser process. Returns its length.
 */
size_t symbol_readable_name(const char *symbol, bool demangle, char *name, size_t size);
