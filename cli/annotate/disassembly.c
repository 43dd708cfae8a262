#include "cli/annotate/disassembly.h"

#include <capstone.h>
#include <elf.h>
#include <string.h>

#include "lib/util/cleanup.h"
#include "lib/util/error.h"
#include "lib/util/library.h"
#include "lib/util/text.h"

enum {
    ARM64_INSTRUCTION_SIZE = 4,
    X86_EVEX_PREFIX = 0x62,
    X86_VEX3_PREFIX = 0xc4,
    X86_VEX2_PREFIX = 0xc5,
};

#define TEXT_OF(number) #number
#define SONAME(major) "libcapstone.so." TEXT_OF(major)
/* clang-format off */
#define FUNCTIONS(X) X(cs_close) X(cs_disasm_iter) X(cs_free) X(cs_insn_group) X(cs_malloc) \
    X(cs_open) X(cs_option) X(cs_strerror)
/* clang-format on */
DEFINE_LIBRARY(capstone, SONAME(CS_API_MAJOR), FUNCTIONS)

static int open_capstone(int machine, bool intel_syntax, csh *handle)
{
    if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
        return fail(ENOTSUP, "only x86 and arm64 code can be disassembled, not ELF machine %d",
                    machine);
    TRY(capstone_load());
    cs_err error =
        machine == EM_AARCH64
            ? capstone.cs_open(CS_ARCH_ARM64, CS_MODE_ARM, handle)
            : capstone.cs_open(CS_ARCH_X86, machine == EM_386 ? CS_MODE_32 : CS_MODE_64, handle);
    if (error != CS_ERR_OK)
        return fail(ENOTSUP, "cannot start Capstone: %s", capstone.cs_strerror(error));
    capstone.cs_option(*handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (machine != EM_AARCH64 && !intel_syntax)
        capstone.cs_option(*handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    return 0;
}

/* A direct target is the last operand on both architectures. */
static uint64_t branch_target(csh handle, int machine, const cs_insn *decoded)
{
    if (!capstone.cs_insn_group(handle, decoded, CS_GRP_JUMP) &&
        !capstone.cs_insn_group(handle, decoded, CS_GRP_CALL) &&
        !capstone.cs_insn_group(handle, decoded, CS_GRP_BRANCH_RELATIVE))
        return 0;
    if (machine == EM_AARCH64) {
        const cs_arm64 *arm = &decoded->detail->arm64;
        const cs_arm64_op *last = arm->op_count ? &arm->operands[arm->op_count - 1] : NULL;
        return last && last->type == ARM64_OP_IMM ? (uint64_t)last->imm : 0;
    }
    const cs_x86 *x86 = &decoded->detail->x86;
    return x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM
               ? (uint64_t)x86->operands[0].imm
               : 0;
}

static struct instruction describe(csh handle, int machine, const cs_insn *decoded)
{
    struct instruction instruction = {decoded->address, decoded->size,
                                      branch_target(handle, machine, decoded)};
    int kept = strlen(decoded->op_str);
    if (instruction.target) {
        const char *space = strrchr(decoded->op_str, ' ');
        kept = space ? space + 1 - decoded->op_str : 0;
    }
    instruction.text = kept || instruction.target
                           ? xasprintf("%-7s %.*s", decoded->mnemonic, kept, decoded->op_str)
                           : xstrdup(decoded->mnemonic);
    return instruction;
}

/*
 * Capstone lacks many AVX-512 instructions, which glibc's string functions are full of. Their
 * length follows from the encoding, and knowing it keeps the instructions after them right.
 */
static size_t vector_instruction_size(const uint8_t *bytes, size_t left)
{
    size_t prefix = bytes[0] == X86_EVEX_PREFIX   ? 4
                    : bytes[0] == X86_VEX3_PREFIX ? 3
                    : bytes[0] == X86_VEX2_PREFIX ? 2
                                                  : 0;
    if (!prefix || left < prefix + 2)
        return 1;
    unsigned map = prefix == 2 ? 1 : bytes[1] & 7;
    uint8_t opcode = bytes[prefix];
    unsigned mod = bytes[prefix + 1] >> 6;
    unsigned base = bytes[prefix + 1] & 7;
    size_t size = prefix + 2;
    if (mod != 3 && base == 4 && size < left)
        base = bytes[size++] & 7;
    if (mod == 1)
        size += 1;
    else if (mod == 2 || (mod == 0 && base == 5))
        size += 4;
    bool immediate =
        map == 3 || (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
                                  (opcode >= 0xc4 && opcode <= 0xc6)));
    size += immediate;
    return size <= left ? size : 1;
}

static struct instruction undecoded(int machine, const uint8_t *bytes, size_t left,
                                    uint64_t address)
{
    size_t size = 1;
    if (machine == EM_AARCH64)
        size = left < ARM64_INSTRUCTION_SIZE ? left : ARM64_INSTRUCTION_SIZE;
    else if (machine == EM_X86_64)
        size = vector_instruction_size(bytes, left);
    _cleanup_free_ char *hex = text_hex(bytes, size);
    return (struct instruction){address, size, .text = xasprintf("(bytes) %s", hex)};
}

int disassemble(const struct machine_code *code, bool intel_syntax, instruction_list *instructions)
{
    csh handle = 0;
    TRY(open_capstone(code->machine, intel_syntax, &handle));
    cs_insn *decoded = capstone.cs_malloc(handle);
    for (size_t done = 0; done < code->size;) {
        const uint8_t *bytes = code->bytes + done;
        size_t left = code->size - done;
        uint64_t address = code->address + done;
        if (capstone.cs_disasm_iter(handle, &bytes, &left, &address, decoded))
            vec_push(instructions, describe(handle, code->machine, decoded));
        else
            vec_push(instructions, undecoded(code->machine, code->bytes + done, code->size - done,
                                             code->address + done));
        done += instructions->items[instructions->count - 1].size;
    }
    capstone.cs_free(decoded, 1);
    capstone.cs_close(&handle);
    return 0;
}

void instruction_list_deinit(instruction_list *instructions)
{
    vec_for_each(instruction, instructions)
        free(instruction->text);
    vec_free(instructions);
}
