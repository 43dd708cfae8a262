/*
 * Finds local files by build id: at the path where the build was seen, in --symbols folders, in the
 * daemon's binary cache, in perf's build-id cache and under /usr/lib/debug. A file is returned only
 * if its own build id matches. Nothing here uses the network.
 *
 *     _deinit_(symbol_search_deinit) struct symbol_search search = {.dirs = dirs};
 *     _cleanup_close_ int fd = symbol_search_find(&search, build_id, path, IDENTITY_HAS_CODE, &id);
 */
#pragma once

#include "lib/symbols/parser.h"

struct indexed_file {
    char *build_id;
    char *path;
};

struct symbol_search {
    const char *const *dirs;  /* NULL-terminated, or NULL */
    const char *binary_cache; /* or NULL */
    /* Only the usual names in `dirs`, and no caches in the home folder: for a live host. */
    bool quick;
    struct parser *parser; /* NULL for one of the search's own */
    enum naming naming;    /* of the tables that it loads */

    struct parser own_parser;
    bool indexed;
    VEC(struct indexed_file) index; /* every ELF file under `dirs` */
};

void symbol_search_deinit(struct symbol_search *search);
struct parser *symbol_search_parser(struct symbol_search *search);
/* One more file to consider, such as a download. */
void symbol_search_add_file(struct symbol_search *search, const char *path);

/*
 * Opens a file of this build that has all the IDENTITY_ flags in `needs`, or returns -ENOENT.
 * `path` and `identity` may be NULL.
 */
int symbol_search_find(struct symbol_search *search, const char *build_id, const char *path,
                       uint32_t needs, struct elf_identity *identity);

/*
 * Opens the debug file of `code`, which lies at `path` under the folder `root_fd` (-1 for /). This
 * also follows the debug link, and so works for a file without a build id.
 */
int symbol_search_find_debug(struct symbol_search *search, const struct elf_identity *code,
                             int root_fd, const char *path, uint32_t needs);

/* The best table that local files give for a build, or -ENOENT. */
int symbol_search_load(struct symbol_search *search, const char *build_id, const char *path,
                       enum image_kind kind, struct symbol_table **table);

/* The daemon's binary cache for a database: "binaries" beside it. In a new string. */
char *binary_cache_beside(const char *db_path);
