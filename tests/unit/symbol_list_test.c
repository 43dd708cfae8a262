#include "lib/symbols/list.h"
#include "lib/util/cleanup.h"
#include "tests/unit/unit.h"

enum {
    MAX_COUNT = 5 * SYMBOLS_PER_RUN,
    FIRST_INDEX = 1000,
};

static uint64_t up_to_bits(int most)
{
    return unit_random() >> (63 - unit_random() % most);
}

static void check_same(struct symbol got, struct symbol expected)
{
    CHECK_EQ(got.start, expected.start);
    CHECK_EQ(got.size, expected.size);
    CHECK_EQ(got.index, expected.index);
    CHECK_EQ(got.link, expected.link);
    CHECK_EQ(got.late, expected.late);
    CHECK_EQ(got.outermost, expected.outermost);
}

TEST(a_packed_list_gives_back_its_symbols)
{
    for (uint32_t count = 0; count <= MAX_COUNT; count++) {
        _deinit_(list_packer_deinit) struct list_packer packer = {0};
        struct symbol symbols[MAX_COUNT];
        uint64_t end = count % 2 ? 1 : UINT64_C(1) << 63;
        for (uint32_t i = 0; i < count; i++) {
            symbols[i] = (struct symbol){.start = end + (unit_random() % 2 ? up_to_bits(55) : 0),
                                         .size = up_to_bits(32) ?: 1,
                                         .index = FIRST_INDEX + i,
                                         .link = unit_random() % 2 ? up_to_bits(32) : 0,
                                         .late = unit_random() % 4 == 0,
                                         .outermost = unit_random() % 4 == 0};
            end = symbols[i].start + symbols[i].size;
            list_packer_add(&packer, i, &symbols[i]);
        }
        struct symbol_list list = {packer.runs.items, packer.bytes.items, packer.bytes.count,
                                   FIRST_INDEX, count};
        struct symbol before = {0};
        for (uint32_t i = 0; i < count; before = symbols[i++]) {
            check_same(symbol_list_at(&list, i), symbols[i]);
            check_same(symbol_list_nearest(&list, symbols[i].start), symbols[i]);
            check_same(symbol_list_nearest(&list, symbols[i].start - 1), before);
        }
        check_same(symbol_list_nearest(&list, UINT64_MAX), before);
        CHECK_EQ(symbol_list_at(&list, count).size, 0);
    }
}

TEST(functions_as_a_compiler_lays_them_out_take_four_bytes_each)
{
    enum {
        COUNT = 100 * SYMBOLS_PER_RUN
    };
    _deinit_(list_packer_deinit) struct list_packer packer = {0};
    struct symbol symbol = {.start = 0x400000};
    for (int i = 0; i < COUNT; i++) {
        symbol.start += (symbol.size + 15) & ~15U;
        symbol.size = 1 + unit_random() % 4000;
        list_packer_add(&packer, i, &symbol);
    }
    CHECK(packer.bytes.count + packer.runs.count * sizeof(struct symbol_run) <= (size_t)4 * COUNT);
}
