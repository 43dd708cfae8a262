/*
 * step_branches PROGRAM: single-steps it from its first SIGTRAP to its end, and prints its true
 * taken branches as "branch FROM TO", after its code mappings as "map START END OFFSET PATH".
 */
#include <capstone/capstone.h>
#include <err.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static bool resume(pid_t child, int request)
{
    int status = 0;
    if (ptrace(request, child, 0, 0) < 0 || waitpid(child, &status, 0) < 0)
        err(1, "ptrace");
    return WIFSTOPPED(status);
}

static void print_mappings(pid_t child)
{
    char line[512], mode[8], path[256];
    snprintf(path, sizeof(path), "/proc/%d/maps", child);
    FILE *maps = fopen(path, "re");
    if (!maps)
        err(1, "%s", path);
    unsigned long start = 0, end = 0, offset = 0;
    while (fgets(line, sizeof(line), maps))
        if (sscanf(line, "%lx-%lx %7s %lx %*s %*s %255s", &start, &end, mode, &offset, path) == 5 &&
            strchr(mode, 'x'))
            printf("map %lu %lu %lu %s\n", start, end, offset, path);
    fclose(maps);
}

static uint64_t next_instruction(pid_t child)
{
    return ptrace(PTRACE_PEEKUSER, child, offsetof(struct user_regs_struct, rip), 0);
}

static bool is_taken_branch(csh decoder, pid_t child, uint64_t from, uint64_t to)
{
    long code[] = {ptrace(PTRACE_PEEKTEXT, child, from, 0),
                   ptrace(PTRACE_PEEKTEXT, child, from + 8, 0)};
    cs_insn *instruction = NULL;
    if (!cs_disasm(decoder, (const uint8_t *)code, sizeof(code), from, 1, &instruction))
        return false;
    /* A `rep` instruction is stepped once for each repetition. */
    bool taken = to != from + instruction->size && to != from;
    cs_free(instruction, 1);
    return taken;
}

int main(int argc, char **argv)
{
    csh decoder = 0;
    if (argc < 2 || cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        errx(2, "usage: step_branches PROGRAM");
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execv(argv[1], argv + 1);
        err(1, "%s", argv[1]);
    }
    if (waitpid(child, NULL, 0) < 0 || !resume(child, PTRACE_CONT))
        errx(1, "the program raised no SIGTRAP");
    print_mappings(child);
    for (uint64_t from = next_instruction(child), to; resume(child, PTRACE_SINGLESTEP); from = to) {
        to = next_instruction(child);
        if (is_taken_branch(decoder, child, from, to))
            printf("branch %lu %lu\n", from, to);
    }
    return 0;
}
