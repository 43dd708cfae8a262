#include "lib/symbols/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <string.h>

#include "lib/util/alloc.h"
#include "lib/util/cleanup.h"
#include "lib/util/error.h"
#include "lib/util/log.h"

#define LIBRARY "libdebuginfod.so.1"

/* Loaded on demand: it brings a second TLS library, which every other command would pay for. */
struct downloader {
    debuginfod_client *client;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debug_file;
    __typeof__(debuginfod_find_executable) *find_binary;
    bool warned;
};

int downloader_create(struct downloader **downloader)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";
    if (!urls[strspn(urls, " ")])
        return 0;
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library)
        return fail(ENOENT, "DEBUGINFOD_URLS is set, but %s; install libdebuginfod1 or unset it",
                    dlerror());
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    struct downloader made = {begin(), dlsym(library, "debuginfod_end"),
                              dlsym(library, "debuginfod_find_debuginfo"),
                              dlsym(library, "debuginfod_find_executable")};
    if (!made.client)
        return fail(ENOMEM,
                    "cannot start a debuginfod client; unset DEBUGINFOD_URLS to do without");
    *downloader = xmemdup(&made, sizeof(made));
    return 0;
}

void downloader_destroy(struct downloader *downloader)
{
    if (downloader)
        downloader->end(downloader->client);
    free(downloader);
}

char *downloader_fetch(struct downloader *downloader, const char *build_id, bool debug_file)
{
    if (strchr(build_id, ':'))
        return NULL;
    char *path = NULL;
    _cleanup_close_ int fd = (debug_file ? downloader->find_debug_file : downloader->find_binary)(
        downloader->client, (const unsigned char *)build_id, 0, &path);
    if (fd < 0 && fd != -ENOENT && !downloader->warned) {
        log_warning("debuginfod: %s; check DEBUGINFOD_URLS", strerror(-fd));
        downloader->warned = true;
    }
    return fd < 0 ? NULL : path;
}
