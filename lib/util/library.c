#include "lib/util/library.h"

#include <dlfcn.h>

#include "lib/util/error.h"

int library_load(const char *soname, const char *const *names, size_t count, void *functions)
{
    void **slots = functions;
    if (slots[count - 1])
        return 0;
    void *handle = dlopen(soname, RTLD_NOW);
    for (size_t i = 0; i < count; i++)
        if (!handle || !(slots[i] = dlsym(handle, names[i])))
            return fail(ENOENT, "%s; install the package that has %s", dlerror(), soname);
    return 0;
}
