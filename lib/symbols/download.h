/* Fetches files from the debuginfod servers in $DEBUGINFOD_URLS. Only `symbolize` may do that. */
#pragma once

#include <stdbool.h>

struct downloader;

/* Leaves `downloader` NULL if no server is set. */
int downloader_create(struct downloader **downloader);
void downloader_destroy(struct downloader *downloader);

/* The local path of the build's debug file or binary, in a new string; NULL if no server has it. */
char *downloader_fetch(struct downloader *downloader, const char *build_id, bool debug_file);
