#include "lib/util/library.h"

#include <dlfcn.h>

#include "lib/util/error.h"

int library_load(const char *soname, const char *const *names, size_t count, void *library)
{
    void **handle = library, **slots = handle + 1;
    if (*handle)
        return 0;
    void *opened = dlopen(soname, RTLD_NOW);
    for (size_t i = 0; i < count; i++)
        if (!opened || !(slots[i] = dlsym(opened, names[i])))
            return fail(ENOENT, "%s; install the package that has %s", dlerror(), soname);
    *handle = opened;
    return 0;
}
