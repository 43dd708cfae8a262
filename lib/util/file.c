#include "lib/util/file.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "lib/util/alloc.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"

#define FORMAT_PATH(path, format)                         \
    do {                                                  \
        va_list arguments;                                \
        va_start(arguments, format);                      \
        vsnprintf(path, sizeof(path), format, arguments); \
        va_end(arguments);                                \
    } while (0)

char *file_read_text(const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, format);
    _cleanup_fclose_ FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    _cleanup_free_ char *text = NULL;
    size_t capacity = 0;
    ssize_t length = getdelim(&text, &capacity, '\0', file);
    if (length < 0)
        return ferror(file) ? NULL : xstrdup("");
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return TAKE_PTR(text);
}

int64_t file_read_integer(int64_t fallback, const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, format);
    _cleanup_free_ char *text = file_read_text("%s", path);
    if (!text)
        return fallback;
    char *end = NULL;
    int64_t value = strtoll(text, &end, text_starts_with(text, "0x") ? 16 : 10);
    return end == text ? fallback : value;
}

bool file_exists(const char *format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, format);
    return access(path, F_OK) == 0;
}

bool file_is_same(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
