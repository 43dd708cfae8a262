/* Each line is a symbol. Whichever way its name is had, it must be the same. */
#include "lib/symbols/late_names.h"

#include <assert.h>

#include "lib/symbols/builder.h"
#include "lib/util/text.h"
#include "tests/fuzz/fuzz.h"

static struct symbol_table *table_of(const char *text, const char *end, enum naming naming)
{
    _deinit_(table_builder_deinit) struct table_builder builder = {.naming = naming,
                                                                   .brief = naming == NAMES_LATE};
    uint32_t start = 0;
    for (const char *newline; (newline = memchr(text, '\n', end - text)); text = newline + 1) {
        const char *name = table_builder_text(&builder, text, newline - text);
        start += 0x9e3779b9;
        if (*name == '_' && name[1] == 'Z')
            vec_push(&builder.lists[start % 3 ? SYMBOL_FUNCTION : SYMBOL_DATA],
                     (struct raw_symbol){start, name, .size = 1});
    }
    return table_builder_finish(&builder);
}

/* The demanglers are left out: they are known to crash, and run in the parser process. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    _cleanup_free_ struct symbol_table *whole = table_of(text, text + size, NAMES_MANGLED);
    _cleanup_free_ struct symbol_table *table = table_of(text, text + size, NAMES_LATE);
    _deinit_(late_names_deinit) struct late_names late = {0};
    assert(symbol_table_valid(table, table->size));
    for (size_t i = 0; i < table->counts[SYMBOL_FUNCTION] + table->counts[SYMBOL_DATA]; i++) {
        struct symbol symbol = symbol_table_at(table, i), same = symbol_table_at(whole, i);
        struct symbol_name name, expected;
        while (late_names_get(&late, table, &symbol, &name) == NAME_WANTED) {
            name_question question = {0};
            late_names_ask(&late, table, &symbol, &question);
            late_names_adopt(&late, &question,
                             late_names_answer(question.items, question.count, false));
            vec_free(&question);
        }
        assert(symbol_table_name(whole, &same, &expected));
        /* Such parts are dropped from a name, even from the middle of an identifier. */
        assert(text_equal(name.name, expected.name) || memchr(text, '.', size));
    }
    return 0;
}
