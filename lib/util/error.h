/*
 * A failing function returns a negative errno and leaves one line, with the cause and the remedy,
 * in a per-thread buffer. Only the top level prints it.
 */
#pragma once

#include <errno.h>

/* Not a system error: the user asked for something that makes no sense. Exits with status 2. */
#define EUSAGE 4096

void error_set(const char *format, ...) __attribute__((format(printf, 1, 2)));
void error_prepend(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *error_message(void);

/* return fail(ENOENT, "cannot open %s: ...", path); */
#define fail(code, ...)                                          \
    ({                                                           \
        int fail_code_ = (code);                                 \
        error_set(__VA_ARGS__);                                  \
        fail_code_ > 0 ? -fail_code_ : -EIO; /* never success */ \
    })

/* For a failed system call; write %m in the format for its reason. */
#define fail_errno(...) fail(errno, __VA_ARGS__)
#define fail_usage(...) fail(EUSAGE, __VA_ARGS__)

/* Puts "context: " before the message of a call that returned `result`, and passes that on. */
#define fail_within(result, ...) (error_prepend(__VA_ARGS__), (result))

/* Returns from the calling function if `call` failed. */
#define TRY(call)                 \
    do {                          \
        int try_result_ = (call); \
        if (try_result_ < 0)      \
            return try_result_;   \
    } while (0)
