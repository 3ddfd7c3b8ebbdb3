#include "toolkit/text/shipped.h"

#include "base/util.h"
#include "toolkit/text/text.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* The files lie at a fixed path from the program, library or module that holds this code. The last
 * two ways are those of the build tree. */
static bool find_folder(const char *kind, char *folder)
{
    static const char *const ways[] = {TT_BIN_TO_DATA, TT_LIB_TO_DATA, ("../" TT_LIB_TO_DATA),
                                       "../share", "../../share"};
    Dl_info unused;
    struct link_map *map = NULL;
    bool library = dladdr1(ways, &unused, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name;
    char self[PATH_MAX];
    if (!realpath(library ? map->l_name : "/proc/self/exe", self))
        return false;
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; i < TT_LENGTH(ways); i++) {
        *folder = '\0';
        tt_append(folder, PATH_MAX, "%s/%s/tutti/%s", self, ways[i], kind);
        if (access(folder, F_OK) == 0)
            return true;
    }
    return false;
}

static int is_yaml(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return dot && strcmp(dot, ".yaml") == 0;
}

tutti_status tt_find_shipped(const char *kind, const char *name, char *path, tt_error *error)
{
    char folder[PATH_MAX], known[TT_ERROR_TEXT_BYTES] = "";
    if (!find_folder(kind, folder))
        return tt_fail_in(error, name, 0, "no such file, and the shipped %s are missing", kind);
    *path = '\0';
    tt_append(path, PATH_MAX, "%s/%s.yaml", folder, name);
    if (access(path, F_OK) == 0)
        return TUTTI_OK;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_yaml, alphasort);
    for (int i = 0; i < count; i++) {
        *strrchr(entries[i]->d_name, '.') = '\0';
        tt_append(known, sizeof known, " %s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return tt_fail_in(error, name, 0, "neither a file%s:%s",
                      strcmp(kind, "topologies") == 0 ? ", nor host, nor a shipped topology"
                                                      : " nor a shipped workload",
                      known);
}
