/* Machine code as text, through Capstone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/util/vec.h"

struct instruction {
    uint64_t address;
    uint32_t size;
    uint64_t target; /* of a direct branch or call; otherwise 0 */
    char *text;      /* without the target, which the caller can name better */
};

typedef VEC(struct instruction) instruction_list;

struct machine_code {
    int machine; /* EM_X86_64, EM_386 or EM_AARCH64 */
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

/* The instructions cover every byte; those that Capstone cannot decode are listed as data. */
int disassemble(const struct machine_code *code, bool intel_syntax, instruction_list *instructions);
void instruction_list_deinit(instruction_list *instructions);
