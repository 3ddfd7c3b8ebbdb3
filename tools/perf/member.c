#include "perf/member.h"

#include <stdlib.h>

tt_member tt_member_join(const char *device, int timeout)
{
    tt_member m = {tt_processes_join(timeout), .config = TUTTI_CONFIG_INIT};
    tutti_id id = tt_processes_new_id(&m.processes);
    m.config.device = device;
    m.config.timeout = timeout;
    const tt_adapter *adapter = tt_adapter_find(device);
    tt_require_none(adapter->open(&m.session, &m.config, m.processes.local_index));
    tt_require(tutti_comm_init(&m.comm, &id, m.processes.count, m.processes.index, &m.config));
    if (adapter != &tt_host_adapter)
        tt_require_none(adapter->create_stream(m.session, &m.stream));
    return m;
}

void tt_member_leave(tt_member *m)
{
    const tt_adapter *adapter = m->session->adapter;
    if (m->stream)
        adapter->destroy_stream(m->session, m->stream);
    tt_require(tutti_comm_destroy(m->comm));
    adapter->close(m->session);
    tt_processes_leave(&m->processes);
}

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double tt_perf_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return (values[count / 2] + values[(count - 1) / 2]) / 2;
}
