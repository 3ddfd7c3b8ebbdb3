#include "perf/processes.h"

#include "common/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void tt_give_up(void)
{
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

void tt_require_none(const char *problem)
{
    if (!problem)
        return;
    tt_complain("%s", problem);
    tt_give_up();
}

void tt_require(tutti_status status)
{
    if (status != TUTTI_OK)
        tt_require_none(tutti_last_error(NULL));
}

void *tt_require_memory(size_t count, size_t item_bytes)
{
    void *memory = reallocarray(NULL, count, item_bytes);
    if (memory)
        return memory;
    tt_complain("cannot allocate %zu bytes", count * item_bytes);
    tt_give_up();
}

/* Copies process 0's `data` to all. */
static void share(const tt_processes *self, void *data, size_t bytes)
{
    if (self->index > 0)
        tt_require(tutti_recv(data, bytes, TUTTI_UINT8, 0, self->comm, NULL));
    for (int peer = 1; self->index == 0 && peer < self->count; peer++)
        tt_require(tutti_send(data, bytes, TUTTI_UINT8, peer, self->comm, NULL));
}

static tt_process_info *introduce(const tt_processes *self)
{
    tt_process_info *all = tt_require_memory((size_t)self->count, sizeof *all);
    all[0] = (tt_process_info){.pid = getpid()};
    gethostname(all[0].host, sizeof all[0].host - 1);
    tt_processes_gather(self, all, sizeof *all);
    return all;
}

/* A launcher may deal the processes out to the hosts in any order. */
static int find_local_index(const tt_processes *self)
{
    int *indices = tt_require_memory((size_t)self->count, sizeof *indices);
    for (int i = 0; self->index == 0 && i < self->count; i++) {
        int before = i - 1;
        while (before >= 0 && strcmp(self->all[before].host, self->all[i].host) != 0)
            before--;
        indices[i] = before < 0 ? 0 : indices[before] + 1;
    }
    share(self, indices, (size_t)self->count * sizeof *indices);
    int index = indices[self->index];
    free(indices);
    return index;
}

tt_processes tt_processes_join(double timeout)
{
    tutti_config config = TUTTI_CONFIG_INIT;
    config.device = "host";
    config.timeout = timeout;
    tutti_comm *comm;
    tutti_status status = tutti_comm_init_env(&comm, &config);
    /* msrun starts one copy more than there are ranks. */
    const char *role = getenv("MS_ROLE");
    if (status == TUTTI_ERR_USAGE && role && strcmp(role, "MS_SCHED") == 0)
        exit(EXIT_SUCCESS);
    tt_processes self = {.count = 1};
    if (status != TUTTI_ERR_USAGE) {
        tt_require(status);
        self = (tt_processes){comm, tutti_comm_rank(comm), .count = tutti_comm_size(comm)};
    }
    self.all = introduce(&self);
    self.local_index = find_local_index(&self);
    return self;
}

void tt_processes_leave(tt_processes *self)
{
    free(self->all);
    if (!self->comm)
        return;
    tt_require(tutti_barrier(self->comm, NULL));
    tt_require(tutti_comm_destroy(self->comm));
    self->comm = NULL;
}

tutti_id tt_processes_new_id(const tt_processes *self)
{
    tutti_id id = {{0}};
    if (self->index == 0)
        tt_require(tutti_id_create(&id));
    share(self, &id, sizeof id);
    return id;
}

void tt_processes_gather(const tt_processes *self, void *data, size_t bytes)
{
    if (self->index > 0)
        tt_require(tutti_send(data, bytes, TUTTI_UINT8, 0, self->comm, NULL));
    for (int peer = 1; self->index == 0 && peer < self->count; peer++) {
        char *place = (char *)data + (size_t)peer * bytes;
        tt_require(tutti_recv(place, bytes, TUTTI_UINT8, peer, self->comm, NULL));
    }
}

double tt_processes_largest(const tt_processes *processes, double value)
{
    if (processes->comm)
        tt_require(
            tutti_allreduce(&value, &value, 1, TUTTI_FLOAT64, TUTTI_MAX, processes->comm, NULL));
    return value;
}
