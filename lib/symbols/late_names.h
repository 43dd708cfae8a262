/*
 * The names that a table built with NAMES_LATE lacks. Demangling is most of the cost of a C++
 * program's table, and few of its functions are ever sampled. So the parser process is asked for a
 * name when it is needed, along with its possible namesakes, which decide its suffix.
 */
#pragma once

#include "lib/symbols/table.h"
#include "lib/util/hashmap.h"
#include "lib/util/vec.h"

/* Of one table. Zeroed, it is ready for use. */
struct late_names {
    struct hashmap asked;
    VEC(struct symbol_table *) answers;
    size_t size; /* of the answers, in bytes */
    bool all_asked;
};

/* For parser_read_names(). */
typedef VEC(char) name_question;

enum name_state {
    NAME_KNOWN,
    NAME_WANTED, /* late_names_ask() is the next step */
    NAME_AWAITED,
    NAME_UNREADABLE,
};

void late_names_deinit(struct late_names *late);
/* For any function or data symbol, late or not. */
enum name_state late_names_get(const struct late_names *late, const struct symbol_table *table,
                               const struct symbol *symbol, struct symbol_name *name);
/* Adds to the question. A table that is asked often is asked for all its names. */
void late_names_ask(struct late_names *late, const struct symbol_table *table,
                    const struct symbol *symbol, name_question *question);
/* Takes over the answer, which is NULL if there was none. */
void late_names_adopt(struct late_names *late, const name_question *question,
                      struct symbol_table *answer);

/* In the parser process: a table in which each symbol's `start` is its index in the first. */
struct symbol_table *late_names_answer(const char *question, size_t size, bool demangle);
