/* Usage: unit-tests [--list | GLOB]. Each test runs in a process of its own. */
#include "tests/unit/unit.h"

#include <fnmatch.h>
#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/util/text.h"
#include "lib/util/vec.h"

enum {
    EXIT_SKIPPED = 77
};

struct test {
    const char *name;
    void (*run)(void);
};

static VEC(struct test) tests;
static VEC(char *) paths;
static char folder[64];

void unit_register(const char *name, void (*test)(void))
{
    vec_push(&tests, (struct test){name, test});
}

void unit_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void unit_skip(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    _exit(EXIT_SKIPPED);
}

void unit_check_integer(const char *file, int line, const char *what, int64_t got, int64_t want)
{
    if (got != want)
        unit_fail(file, line, "%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64 " (%#" PRIx64 ")",
                  what, got, got, want, want);
}

void unit_check_near(const char *file, int line, const char *what, double got, double want,
                     double tolerance)
{
    if (!(fabs(got - want) <= tolerance))
        unit_fail(file, line, "%s is %g, not %g ± %g", what, got, want, tolerance);
}

void unit_check_text(const char *file, int line, const char *what, const char *got,
                     const char *want)
{
    if (got && want ? !text_equal(got, want) : got != want)
        unit_fail(file, line, "%s is '%s', not '%s'", what, got ? got : "NULL",
                  want ? want : "NULL");
}

void unit_check_fails(const char *file, int line, const char *what, int result, const char *part)
{
    if (result >= 0)
        unit_fail(file, line, "%s did not fail", what);
    if (!strstr(error_message(), part))
        unit_fail(file, line, "%s said '%s', without '%s'", what, error_message(), part);
}

uint64_t unit_random(void)
{
    static unsigned short state[3] = {1, 2, 3};
    uint64_t high = (uint32_t)jrand48(state);
    return high << 32 | (uint32_t)jrand48(state);
}

const char *unit_path(const char *name)
{
    vec_push(&paths, xasprintf("%s/%s", folder, name));
    return paths.items[paths.count - 1];
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static int run_test(const struct test *test)
{
    strcpy(folder, "/tmp/stallscope-unit-XXXXXX");
    CHECK(mkdtemp(folder));
    fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        test->run();
        exit(EXIT_SUCCESS);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *pattern = argc > 1 ? argv[1] : "*";
    if (text_equal(pattern, "--list")) {
        vec_for_each(test, &tests)
            puts(test->name);
        return EXIT_SUCCESS;
    }
    int passed = 0, failed = 0, skipped = 0;
    vec_for_each(test, &tests) {
        if (fnmatch(pattern, test->name, 0) != 0)
            continue;
        int status = run_test(test);
        if (status != EXIT_SUCCESS)
            printf("%s: %s\n", status == EXIT_SKIPPED ? "skipped" : "FAILED", test->name);
        ++*(status == EXIT_SUCCESS ? &passed : status == EXIT_SKIPPED ? &skipped : &failed);
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    if (failed || !(passed + skipped))
        return EXIT_FAILURE;
    return passed ? EXIT_SUCCESS : EXIT_SKIPPED;
}
