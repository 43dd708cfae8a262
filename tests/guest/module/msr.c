/*
 * Sends the kernel's accesses to the IBS registers to the model.
 *
 * Debian's kernels reach every MSR through two paravirt functions, whose first instruction becomes
 * a jump to here. Kprobes would do too, but they do not nest and cost a trap for each access.
 */
#include <linux/stop_machine.h>

#include <asm/text-patching.h>

#include "model.h"

static void *(*poke_text)(void *address, const void *bytes, size_t size);

static bool is_ibs_msr(u32 msr)
{
    return msr >= MSR_AMD64_IBSFETCHCTL && msr <= MSR_AMD64_IBSOPDATA4;
}

static notrace u64 model_read_msr(unsigned int msr)
{
    return is_ibs_msr(msr) ? ibs_read_msr(msr) : __rdmsr(msr);
}

static notrace void model_write_msr(unsigned int msr, u32 low, u32 high)
{
    if (is_ibs_msr(msr))
        ibs_write_msr(msr, (u64)high << 32 | low);
    else
        __wrmsr(msr, low, high);
}

static void redirect(u8 *function, const u8 *replacement)
{
    u8 *site = function + (is_endbr(*(u32 *)function) ? ENDBR_INSN_SIZE : 0);
    s32 distance = (s32)(replacement - (site + JMP32_INSN_SIZE));
    u8 jump[JMP32_INSN_SIZE] = {JMP32_INSN_OPCODE};

    memcpy(jump + 1, &distance, sizeof(distance));
    poke_text(site, jump, sizeof(jump));
}

static int redirect_both(void *unused)
{
    redirect((u8 *)pv_ops.cpu.read_msr, (u8 *)model_read_msr);
    redirect((u8 *)pv_ops.cpu.write_msr, (u8 *)model_write_msr);
    return 0;
}

int msr_init(void)
{
    poke_text = kernel_symbol("text_poke");
    return poke_text ? stop_machine(redirect_both, NULL, NULL) : -ENOENT;
}
