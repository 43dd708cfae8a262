/*
 * Runs its arguments as steps. Build with -DSPIN=name, as a program or as a library.
 *   spin MS, hidden MS, clock MS   burn time in SPIN, in a static function, or in the vDSO
 *   dl PATH NAME MS                the same in a library, which is then closed
 *   ready                          print a line, then wait for one
 *   thread                         end the main thread; another takes the remaining steps
 *   mremap, mmap                   move the text to anonymous memory, in one of two ways
 *   exec PATH..., memfd PATH...    become another program
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "tests/workloads/naming/spin.h"

#ifndef SPIN
#define SPIN spin
#endif

/* Pages of their own, so that they can be replaced while other code runs. */
#define MOVABLE __attribute__((section(".text.movable"), aligned(4096)))

void SPIN(int64_t ms);
MOVABLE SPINNER(SPIN)
MOVABLE static SPINNER(hidden)

    static void move_text(int with_mremap)
{
    void *text = (void *)SPIN;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *copy = memcpy(mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0), text, 4096);
    if (with_mremap) {
        mprotect(copy, 4096, PROT_READ | PROT_EXEC);
        mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, text);
    } else {
        memcpy(mmap(text, 4096, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0), copy, 4096);
        mprotect(text, 4096, PROT_READ | PROT_EXEC);
    }
}

static void read_clock(int64_t ms)
{
    struct timespec now;
    for (int64_t end = thread_ms() + ms; thread_ms() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

static void spin_in_library(char **words)
{
#ifdef STATIC
    (void)words;
#else
    void *library = dlopen(words[0], RTLD_NOW);
    void (*function)(int64_t) = (void (*)(int64_t))dlsym(library, words[1]);
    printf("%p\n", (void *)function);
    function(atoi(words[2]));
    dlclose(library);
#endif
}

static void run_from_memory(char **words)
{
    int copy = memfd_create("program", MFD_CLOEXEC);
    sendfile(copy, open(words[0], O_RDONLY), NULL, 1 << 30);
    fexecve(copy, words, environ);
}

static void *run_steps(void *steps)
{
    for (char **word = steps; *word;) {
        const char *step = *word++;
        pthread_t thread;
        if (!strcmp(step, "spin")) {
            SPIN(atoi(*word++));
        } else if (!strcmp(step, "hidden")) {
            hidden(atoi(*word++));
        } else if (!strcmp(step, "clock")) {
            read_clock(atoi(*word++));
        } else if (!strcmp(step, "dl")) {
            spin_in_library(word);
            word += 3;
        } else if (!strcmp(step, "ready")) {
            puts("ready");
            fflush(stdout);
            while (getchar() > '\n')
                continue;
        } else if (!strcmp(step, "thread")) {
            pthread_create(&thread, NULL, run_steps, word);
            pthread_exit(NULL);
        } else if (!strcmp(step, "mremap") || !strcmp(step, "mmap")) {
            move_text(!strcmp(step, "mremap"));
        } else {
            !strcmp(step, "exec") ? (void)execv(*word, word) : run_from_memory(word);
            abort();
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    return argc < 2 || run_steps(argv + 1);
}
