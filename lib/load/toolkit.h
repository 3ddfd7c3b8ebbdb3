/* The readers of what users name in settings. Most programs name nothing, so libtutti.so leaves the
 * readers, and the libraries that they need, in a module that it opens on first need.
 *
 * The module has its own copy of the core. So it reads no setting, and gives out no built-in
 * algorithm that the caller has not found for it. */
#pragma once

#include "select/select.h"
#include "topology/request.h"

/* As tt_algorithm_load, for a name in the tuning table at this path. */
typedef tutti_status tt_algorithm_finder(const char *table, const char *name,
                                         const tt_algorithm **algorithm, tt_error *error);

typedef struct tt_toolkit {
    /* Reads a schedule file or opens a plug-in, as tt_algorithm_load says. */
    tutti_status (*load_algorithm)(const char *path, bool is_plugin, const tt_algorithm **algorithm,
                                   tt_error *error);

    /* These two are NULL in a build without libyaml. */
    tutti_status (*read_topology)(tt_topology *topology, const tt_topology_request *request,
                                  tt_provenance *provenance, tt_error *error);
    /* The caller frees `rows.items`, also after a failure. */
    tutti_status (*read_tuning)(tt_tuning *tuning, const char *path, tt_algorithm_finder *find,
                                tt_error *error);
} tt_toolkit;

/* `path` is what it is needed for. In libtutti.so this is module.c's function, which calls the
 * module's. Programs and libtutti.a link the toolkit's own. */
tutti_status tt_toolkit_open(const char *path, const tt_toolkit **toolkit, tt_error *error);

#define tt_fail_without_yaml(error, path)                                                          \
    tt_fail(error, TUTTI_ERR_UNSUPPORTED, "cannot read %s: this build has no libyaml", path)
