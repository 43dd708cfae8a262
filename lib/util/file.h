/* Small trusted files, such as those in /proc and /sys. The path is a printf format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The whole file without trailing white space, in a new string; or NULL with errno set. */
char *file_read_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The number that the file begins with (decimal, or hex after 0x), or `fallback`. */
int64_t file_read_integer(int64_t fallback, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool file_exists(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Whether both paths exist and lead to one file. */
bool file_is_same(const char *a, const char *b);
