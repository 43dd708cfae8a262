#include "lib/util/embedded.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/util/text.h"

const char *embedded_text(const char *format, ...)
{
    char path[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (text_equal(file->path, path))
            return file->text;
    return NULL;
}
