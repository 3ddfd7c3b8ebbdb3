/* Opens the toolkit, which lies at a fixed path from libtutti.so in any prefix. Its name has the
 * release in it, since the two share private structures. */
#include "load/toolkit.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>

/* Gives this library's folder, after all links. The loader's name for the library may be relative
 * to a working directory that has changed since, but its origin is not. */
static bool find_own_folder(char folder[PATH_MAX])
{
    static const char anchor = 0;
    Dl_info about;
    void *library;
    char path[PATH_MAX];
    if (!dladdr1(&anchor, &about, &library, RTLD_DL_LINKMAP) ||
        dlinfo(library, RTLD_DI_ORIGIN, path) != 0)
        return false;
    tt_append(path, sizeof path, "/%s", basename(about.dli_fname));
    if (!realpath(path, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

/* Keeps no state: the loader maps the module once, and it is never closed. */
tutti_status tt_toolkit_open(const char *path, const tt_toolkit **toolkit, tt_error *error)
{
    char file[PATH_MAX];
    if (!find_own_folder(file))
        return tt_fail_errno(error, "cannot read %s: cannot find the folder of libtutti.so", path);
    tt_append(file, sizeof file, "/%s", TT_TOOLKIT_FILE);
    void *module = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, "tt_toolkit_open") : NULL;
    if (!symbol)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "cannot read %.150s: Tutti's toolkit did not load: %s", path, dlerror());
    __typeof__(tt_toolkit_open) *open_within;
    memcpy(&open_within, &symbol, sizeof symbol);
    return open_within(path, toolkit, error);
}
