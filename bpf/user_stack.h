/*
 * Follows x86-64 frame pointers, for a sample that interrupted user code. The kernel's unwinder
 * reads each word by itself, and at the end of most chains takes a page fault. This one reads
 * several frames at a time, and stops at a pointer that cannot be a frame's.
 *
 * It must not run where the kernel was interrupted: on older kernels the hardened copy from user
 * memory takes a lock, which the interrupted code might hold.
 */
#pragma once

#include "bpf/ring.h"

enum {
    USER_CODE_SEGMENT_64 = 0x33,
    USER_PAGE_SIZE = 4096,
    FRAME_RECORD_SIZE = 16, /* the caller's frame pointer, then the return address */
};

static __always_inline bool may_be_frame(__u64 address)
{
    return address % sizeof(__u64) == 0 && address >= 16 * USER_PAGE_SIZE && address >> 56 == 0;
}

/* Returns the bytes written to `chain`. */
static __always_inline __u64 walk_user_stack(const struct bpf_perf_event_data *context,
                                             struct ring *ring, __u64 *chain, __u32 max_frames)
{
    __u64 frame = context->regs.rbp;
    __u64 start = 0, last_offset = 0; /* of what is in ring->stack */
    __u64 depth = 1;
    chain[0] = context->regs.rip;
    for (; depth < RING_MAX_FRAMES && depth < max_frames && may_be_frame(frame); depth++) {
        if (frame - start > last_offset) {
            /* The next page need not exist. */
            __u64 size = USER_PAGE_SIZE - frame % USER_PAGE_SIZE;
            size = size < FRAME_RECORD_SIZE ? FRAME_RECORD_SIZE : size;
            size = size > RING_STACK_WINDOW ? RING_STACK_WINDOW : size;
            if (bpf_probe_read_user(ring->stack, size, (void *)frame))
                break;
            start = frame;
            last_offset = size - FRAME_RECORD_SIZE;
        }
        const __u64 *words = &ring->stack[(frame - start) % RING_STACK_WINDOW / sizeof(__u64)];
        frame = words[0];
        chain[depth] = words[1];
    }
    return depth * sizeof(__u64);
}
