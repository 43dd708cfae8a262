#pragma once

#include <stdio.h>

/* One line of a summary for people: a name and a value, cleaned for the terminal. */
void print_fact(FILE *out, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
