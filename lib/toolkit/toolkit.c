#include "load/toolkit.h"

#include "toolkit/script/load.h"

#ifdef TT_HAVE_YAML
#include "toolkit/topology/load.h"
#include "toolkit/tuning.h"
#endif

__attribute__((visibility("default"))) tutti_status
tt_toolkit_open(const char *path, const tt_toolkit **toolkit, tt_error *error)
{
    static const tt_toolkit readers = {
        .load_algorithm = tt_script_load,
#ifdef TT_HAVE_YAML
        .read_topology = tt_topology_read,
        .read_tuning = tt_tuning_read,
#endif
    };
    (void)path, (void)error;
    *toolkit = &readers;
    return TUTTI_OK;
}
