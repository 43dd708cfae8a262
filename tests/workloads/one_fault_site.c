/* Stalls at one known place: a store to fresh pages, inlined through two callers. */
#include <stddef.h>
#include <sys/mman.h>

enum {
    PAGES = 256,
    PAGE_BYTES = 4096,
    ROUNDS = 200,
};

#ifndef FILL
#define FILL 0x5a
#endif

static inline __attribute__((always_inline)) void poke(volatile char *place)
{
    *place = FILL; /* the stall */
}

static inline __attribute__((always_inline)) void poke_page(char *memory, size_t page)
{
    poke(memory + page * PAGE_BYTES); /* the inner call */
}

static __attribute__((noinline)) void touch_pages(char *memory)
{
    for (size_t page = 0; page < PAGES; page++)
        poke_page(memory, page); /* the outer call */
    madvise(memory, (size_t)PAGES * PAGE_BYTES, MADV_DONTNEED);
}

int main(void)
{
    char *memory = mmap(NULL, (size_t)PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    for (int round = 0; round < ROUNDS; round++)
        touch_pages(memory);
    return 0;
}
