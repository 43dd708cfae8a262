/* Values as people type them in flags and in the config file. Each failure is a usage error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal, or hex after 0x. */
int parse_integer(const char *text, int64_t min, int64_t max, int64_t *value);
/* 0.5 or 0.5% */
int parse_percent(const char *text, double *percent);
/* 500ms, 7.5s, 15m, 1h30m, 2 days, 1w; a bare number is seconds. At most 100 years. */
int parse_duration(const char *text, int64_t *ms);
/* 4096, 64K, 1.5GiB, 200 MB; every unit is a power of 1024. */
int parse_size(const char *text, int64_t *bytes);
/* yes, no, on, off, true, false, 1, 0 */
int parse_bool(const char *text, bool *value);
/* The index of `text` in a NULL-terminated list, ignoring case. */
int parse_choice(const char *text, const char *const *choices);

/* For people: "7.5s", "2h 5m" and "1.5 MiB". Use as format_size(n).text */
struct short_text {
    char text[32];
};

struct short_text format_duration(int64_t ms);
struct short_text format_size(int64_t bytes);
