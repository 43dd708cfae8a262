#include "lib/query/coverage.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/util/text.h"

void coverage_deinit(struct coverage *coverage)
{
    free(coverage->database);
    free(coverage->filters);
    free(coverage->why_empty);
    vec_for_each(note, &coverage->notes)
        free(*note);
    vec_free(&coverage->notes);
    *coverage = (struct coverage){0};
}

void coverage_note(struct coverage *coverage, const char *format, ...)
{
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof(note), format, arguments);
    va_end(arguments);
    vec_push(&coverage->notes, text_clean(note));
}
