/* Where in the source an instruction came from, through libdw. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* The debug information of one function. It holds nothing that needs releasing. */
struct origins {
    Dwarf_Die unit;     /* has the line table */
    Dwarf_Die function; /* has the inlined calls */
    bool has_function;
};

struct origin {
    char *file; /* NULL if it is not known */
    int line;
    char *inlined; /* "inner at a.c:3, in outer at a.c:9", or NULL if the code was not inlined */
};

/* False if `dwarf` says nothing about the function at `address`. */
bool origins_find(Dwarf *dwarf, uint64_t address, struct origins *origins);

struct origin origin_at(struct origins *origins, uint64_t address);
void origin_deinit(struct origin *origin);
