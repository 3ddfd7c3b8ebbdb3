#include "load/algorithm.h"

#include "base/setting.h"
#include "load/toolkit.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static tutti_status load(const char *path, bool is_plugin, const tt_algorithm **algorithm,
                         tt_error *error)
{
    const tt_toolkit *toolkit;
    TT_TRY(tt_toolkit_open(path, &toolkit, error));
    return toolkit->load_algorithm(path, is_plugin, algorithm, error);
}

tutti_status tt_plugins_load(tt_plugins *plugins, tt_error *error)
{
    *plugins = (tt_plugins){0};
    size_t count = 0;
    for (const char *list = tt_setting("TUTTI_PLUGINS"); list && *(list += strspn(list, ",: "));) {
        char path[PATH_MAX];
        size_t length = strcspn(list, ",:");
        snprintf(path, sizeof path, "%.*s", (int)TT_MIN(length, sizeof path), list);
        list += length;
        if (count == TT_MAX_PLUGINS)
            return tt_fail(error, TUTTI_ERR_ARGUMENT, "TUTTI_PLUGINS: there are more than %d",
                           TT_MAX_PLUGINS);
        const tt_algorithm **new = &plugins->algorithms[count++];
        tt_error cause;
        if (load(path, true, new, &cause) != TUTTI_OK)
            return tt_fail(error, cause.status, "TUTTI_PLUGINS: %.480s", cause.text);
        for (const tt_algorithm **old = plugins->algorithms; old < new; old++)
            if (strcmp((*old)->name, (*new)->name) == 0 && (*old)->digest != (*new)->digest)
                return tt_fail(error, TUTTI_ERR_ARGUMENT,
                               "TUTTI_PLUGINS: %s: an earlier plug-in is also named %s", path,
                               (*new)->name);
    }
    return TUTTI_OK;
}

tutti_status tt_algorithm_load(const char *name, const tt_algorithm **algorithm, tt_error *error)
{
    if ((*algorithm = tt_algorithm_find(name)))
        return TUTTI_OK;
    if (!strpbrk(name, "./")) {
        tt_plugins plugins;
        TT_TRY(tt_plugins_load(&plugins, error));
        for (const tt_algorithm **entry = plugins.algorithms; *entry; entry++)
            *algorithm = strcmp((*entry)->name, name) == 0 ? *entry : *algorithm;
        if (*algorithm || access(name, F_OK) != 0)
            return TUTTI_OK;
    }
    /* By its name and never by its bytes, so that no schedule from a stranger runs as code. */
    const char *suffix = strrchr(name, '.');
    return load(name, suffix && strcmp(suffix, ".so") == 0, algorithm, error);
}
