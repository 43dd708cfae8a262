/* The syntax of the config file: INI text becomes entries that know their line. */
#pragma once

#include "lib/util/vec.h"

struct config_entry {
    char *section; /* lower case */
    char *key;     /* as written */
    char *value;   /* without quotes around it */
    int line;
};

typedef VEC(struct config_entry) config_entries;

/* Errors begin with PATH:LINE. -ENOENT if there is no such file. */
int config_entries_read(const char *path, config_entries *entries);
void config_entries_deinit(config_entries *entries);
