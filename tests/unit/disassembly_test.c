/* The bytes and their meanings are those of GNU as and objdump. */
#include <elf.h>

#include "cli/annotate/disassembly.h"
#include "lib/util/cleanup.h"
#include "tests/unit/unit.h"

TEST(disassembly_of_arm64_with_targets_and_data)
{
    static const uint8_t CODE[] = {
        0x20, 0x00, 0x40, 0xf9, /* ldr x0, [x1] */
        0xe0, 0xff, 0xff, 0xb5, /* cbnz x0, .-4 */
        0x40, 0x00, 0x00, 0x94, /* bl .+0x100 */
        0xff, 0xff, 0xff, 0xff, /* undefined */
        0xc0, 0x03, 0x5f, 0xd6, /* ret */
    };
    _deinit_(instruction_list_deinit) instruction_list list = {0};
    CHECK_OK(
        disassemble(&(struct machine_code){EM_AARCH64, CODE, sizeof(CODE), 0x1000}, false, &list));
    CHECK_EQ(list.count, 5);
    CHECK_TEXT(list.items[0].text, "ldr     x0, [x1]");
    CHECK_TEXT(list.items[1].text, "cbnz    x0, ");
    CHECK_EQ(list.items[1].target, 0x1000);
    CHECK_EQ(list.items[2].target, 0x1108);
    CHECK_TEXT(list.items[3].text, "(bytes) ffffffff");
    CHECK_TEXT(list.items[4].text, "ret");
}

TEST(disassembly_stays_in_step_after_avx512)
{
    static const uint8_t CODE[] = {
        0x62, 0xf3, 0x7d, 0x20, 0x3f, 0x47, 0x01, 0x00, /* vpcmpeqb 0x20(%rdi),%ymm16,%k0 */
        0xc5, 0xfb, 0x93, 0xc0,                         /* kmovd %k0,%eax */
        0x62, 0xb2, 0x66, 0x20, 0x26, 0xc3,             /* vptestnmb %ymm19,%ymm19,%k0 */
        0xc4, 0xe1, 0xf9, 0x98, 0xc8,                   /* kortestd %k0,%k1 */
        0xc3,                                           /* ret */
    };
    static const uint32_t SIZES[] = {8, 4, 6, 5, 1};
    _deinit_(instruction_list_deinit) instruction_list list = {0};
    CHECK_OK(disassemble(&(struct machine_code){EM_X86_64, CODE, sizeof(CODE)}, false, &list));
    CHECK_EQ(list.count, ARRAY_SIZE(SIZES));
    for (size_t i = 0; i < ARRAY_SIZE(SIZES); i++)
        CHECK_EQ(list.items[i].size, SIZES[i]);
}

TEST(disassembly_covers_any_bytes_exactly)
{
    for (int round = 0; round < 200; round++) {
        size_t size = 1 + unit_random() % 64;
        _cleanup_free_ uint8_t *bytes = xmalloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = unit_random() % 4 ? unit_random() : 0x62;
        _deinit_(instruction_list_deinit) instruction_list list = {0};
        CHECK_OK(disassemble(
            &(struct machine_code){round % 2 ? EM_X86_64 : EM_AARCH64, bytes, size}, false, &list));
        uint64_t next = 0;
        vec_for_each(instruction, &list) {
            CHECK_EQ(instruction->address, next);
            next += instruction->size;
        }
        CHECK_EQ(next, size);
    }
}
