#include "load/topology.h"

#include "load/toolkit.h"

tutti_status tt_topology_load(tt_topology *topology, const tt_topology_request *request,
                              tt_provenance *provenance, tt_error *error)
{
    const tt_toolkit *toolkit;
    *topology = (tt_topology){0};
    TT_TRY(tt_toolkit_open(request->name, &toolkit, error));
    if (!toolkit->read_topology)
        return tt_fail_without_yaml(error, request->name);
    return toolkit->read_topology(topology, request, provenance, error);
}
