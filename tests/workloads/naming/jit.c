/*
 * A JIT compiler in miniature. For each NAME it waits for a line of input, lists the same generated
 * loop in its perf map, and runs it for MS. Usage: jit MS NAME...
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/naming/spin.h"

#ifdef __aarch64__
static const uint32_t COUNT_DOWN[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const uint8_t COUNT_DOWN[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

int main(int argc, char **argv)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, COUNT_DOWN, sizeof(COUNT_DOWN));
    __builtin___clear_cache(code, code + sizeof(COUNT_DOWN));
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    printf("%p\n", (void *)code);
    fflush(stdout);

    for (int i = 2; i < argc; i++) {
        while (getchar() > '\n')
            continue;
        FILE *map = fopen(path, "a");
        if (map) {
            fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(COUNT_DOWN), argv[i]);
            fclose(map);
        }
        for (int64_t end = thread_ms() + atoi(argv[1]); thread_ms() < end;)
            ((void (*)(long))code)(1000000);
        puts("done");
        fflush(stdout);
    }
    getchar();
    return 0;
}
