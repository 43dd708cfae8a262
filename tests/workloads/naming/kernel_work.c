/*
 * Spends time in code that the kernel loads late.
 *   hash NAME MS   in a hash algorithm, which is a module
 *   bpf NAME MS    in a new BPF program
 *   loads COUNT    runs one new BPF program after another, each for 10 ms
 */
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/naming/spin.h"

static int hash(const char *name, int64_t ms)
{
    static char block[1 << 15];
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash"};
    snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", name);
    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    if (bind(algorithm, (struct sockaddr *)&address, sizeof(address)) < 0)
        return 1;
    int state = accept(algorithm, NULL, NULL);
    for (int64_t end = thread_ms() + ms; thread_ms() < end;)
        if (write(state, block, sizeof(block)) < 0)
            return 1;
    return 0;
}

static int run_bpf(const char *name, int64_t ms)
{
    enum {
        LENGTH = 200
    };
    struct bpf_insn code[LENGTH] = {{BPF_ALU64 | BPF_MOV | BPF_K, .imm = 3}};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){BPF_ALU64 | BPF_DIV | BPF_K, .imm = 7};
    code[LENGTH - 1] = (struct bpf_insn){BPF_JMP | BPF_EXIT};
    static union bpf_attr load, test;
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insn_cnt = LENGTH;
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "Dual BSD/GPL";
    snprintf(load.prog_name, sizeof(load.prog_name), "%s", name);

    static char packet[64];
    test.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    test.test.data_in = (uintptr_t)packet;
    test.test.data_size_in = sizeof(packet);
    test.test.repeat = 500;
    for (int64_t end = thread_ms() + ms; thread_ms() < end;)
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof(test)) < 0)
            return 1;
    return close(test.test.prog_fd);
}

int main(int argc, char **argv)
{
    if (argc == 4)
        return (!strcmp(argv[1], "hash") ? hash : run_bpf)(argv[2], atoi(argv[3]));
    for (int i = 0; argc == 3 && i < atoi(argv[2]); i++) {
        char name[16];
        snprintf(name, sizeof(name), "brief%d", i);
        if (run_bpf(name, 10))
            return 1;
    }
    return argc != 3;
}
