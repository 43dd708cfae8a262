/* The text of source lines. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/util/vec.h"

struct source_file {
    char *path;
    VEC(char *) lines; /* none if it cannot be read */
};

struct source_files {
    struct stat binary; /* the file that names them */
    VEC(struct source_file) files;
    bool any_newer;
};

/* Without its indentation, or NULL. Lines count from 1. */
const char *source_files_line(struct source_files *sources, const char *path, int line);
void source_files_deinit(struct source_files *sources);
