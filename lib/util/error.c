#include "lib/util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[1024];

void error_set(const char *format, ...)
{
    /* An argument may be the current message. */
    char text[sizeof(message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

void error_prepend(const char *format, ...)
{
    char context[sizeof(message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
    error_set("%s: %s", context, message);
}

const char *error_message(void)
{
    return message;
}
