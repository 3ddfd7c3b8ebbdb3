/* The ways to make a communicator. */
#include "layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(ncclUniqueId) == sizeof(tutti_id), "an id passes as it is");

static ncclResult_t make_id(ncclUniqueId *id, const char *endpoint)
{
    TT_NCCL_NEED(id);
    TT_NCCL_TRY(tt_nccl_read_settings());
    tutti_id made;
    if (!endpoint || !*endpoint)
        TT_NCCL_TRY(tt_nccl_translate_setup(tutti_id_create(&made)));
    else if (tutti_id_from_endpoint(&made, endpoint) != TUTTI_OK)
        return tt_nccl_fail(ncclInvalidArgument, "NCCL_COMM_ID: %s", tutti_last_error(NULL));
    memcpy(id, &made, sizeof made);
    return ncclSuccess;
}

TT_NCCL(ncclGetUniqueId, ncclUniqueId *id)
{
    return tt_nccl_report(make_id(id, getenv("NCCL_COMM_ID")));
}

/* `*blocking` comes in with what a NULL config means. An older program's config is shorter. */
static ncclResult_t read_config(const ncclConfig_t *config, bool *blocking)
{
    static const ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;
    if (config) {
        if (config->size < offsetof(ncclConfig_t, blocking) || config->magic != initial.magic)
            return tt_nccl_fail(ncclInvalidArgument,
                                "the config did not start from NCCL_CONFIG_INITIALIZER");
        bool has_field = config->size >= offsetof(ncclConfig_t, blocking) + sizeof(int);
        int given = has_field ? config->blocking : initial.blocking;
        if (given != initial.blocking && given != 0 && given != 1)
            return tt_nccl_fail(ncclInvalidArgument, "config.blocking is %d, not 0 or 1", given);
        *blocking = given != 0;
    }
    const char *forced = getenv("NCCL_COMM_BLOCKING");
    if (forced && (strcmp(forced, "0") == 0 || strcmp(forced, "1") == 0))
        *blocking = *forced == '1';
    return ncclSuccess;
}

/* Waits for the other ranks, unless `owner` is aborted first. */
static ncclResult_t await_init(tutti_comm *made, ncclComm_t owner)
{
    for (int ready = 0;; tt_nccl_nap()) {
        if (owner->aborting)
            tutti_comm_abort(made);
        TT_NCCL_TRY(tt_nccl_translate_setup(tutti_comm_query(made, &ready)));
        if (ready)
            return ncclSuccess;
    }
}

static ncclResult_t run_init(ncclComm_t comm, const tt_nccl_task *task)
{
    char device[24] = "host";
    if (!comm->device.is_host)
        snprintf(device, sizeof device, "cuda:%d", comm->device.ordinal);
    tutti_config config = TUTTI_CONFIG_INIT;
    config.device = device;
    config.context = comm->device.context;
    config.nonblocking = 1;
    tutti_comm *made;
    TT_NCCL_TRY(tt_nccl_translate_setup(
        tutti_comm_init(&made, &task->id, comm->nranks, comm->rank, &config)));
    comm->tutti = made;
    return await_init(made, comm);
}

/* The program gets the handle at once where it returns before init is over, and must end it. */
static ncclResult_t init(ncclComm_t *comm, int nranks, const ncclUniqueId *id, int rank,
                         tt_nccl_device device, bool blocking)
{
    if (nranks < 1 || rank < 0 || rank >= nranks)
        return tt_nccl_fail(ncclInvalidArgument, "rank %d is out of range for %d ranks", rank,
                            nranks);
    ncclComm_t made = tt_nccl_comm_create(rank, nranks, device, blocking);
    if (!made)
        return tt_nccl_fail_memory();
    tt_nccl_task task = {.run = run_init};
    memcpy(&task.id, id, sizeof task.id);
    ncclResult_t result = tt_nccl_submit(made, task);
    if (result == ncclSuccess || result == ncclInProgress)
        *comm = made;
    else
        tt_nccl_submit_destruction(made);
    return result;
}

static ncclResult_t init_rank(ncclComm_t *comm, int nranks, int rank, int nids,
                              const ncclUniqueId *ids, const ncclConfig_t *config)
{
    TT_NCCL_NEED(comm);
    *comm = NULL;
    TT_NCCL_NEED(ids);
    if (nids < 1 || (nids > 1 && nids > nranks))
        return tt_nccl_fail(ncclInvalidArgument, "%d ids do not suit %d ranks", nids, nranks);
    bool blocking = true;
    tt_nccl_device device;
    TT_NCCL_TRY(read_config(config, &blocking));
    TT_NCCL_TRY(tt_nccl_read_settings());
    TT_NCCL_TRY(tt_nccl_current_device(&device));
    return init(comm, nranks, &ids[0], rank, device, blocking);
}

TT_NCCL(ncclCommInitRank, ncclComm_t *comm, int nranks, ncclUniqueId id, int rank)
{
    return tt_nccl_conclude(init_rank(comm, nranks, rank, 1, &id, NULL));
}

TT_NCCL(ncclCommInitRankConfig, ncclComm_t *comm, int nranks, ncclUniqueId id, int rank,
        ncclConfig_t *config)
{
    return tt_nccl_conclude(init_rank(comm, nranks, rank, 1, &id, config));
}

TT_NCCL(ncclCommInitRankScalable, ncclComm_t *comm, int nranks, int rank, int nids,
        ncclUniqueId *ids, ncclConfig_t *config)
{
    return tt_nccl_conclude(init_rank(comm, nranks, rank, nids, ids, config));
}

static ncclResult_t init_all(ncclComm_t *comms, int count, const int *devices)
{
    TT_NCCL_NEED(comms);
    if (count < 0)
        return tt_nccl_fail(ncclInvalidArgument, "%d is no number of devices", count);
    memset(comms, 0, (size_t)count * sizeof(ncclComm_t));
    ncclUniqueId id;
    tt_nccl_device device;
    TT_NCCL_TRY(make_id(&id, NULL));
    TT_NCCL_TRY(tt_nccl_current_device(&device));
    for (int rank = 0; rank < count; rank++)
        TT_NCCL_TRY(tt_nccl_check_ordinal(&device, devices ? devices[rank] : rank));
    device.context = NULL;
    tt_nccl_group_start();
    ncclResult_t result = ncclSuccess;
    for (int rank = 0; rank < count && result == ncclSuccess; rank++) {
        device.ordinal = devices ? devices[rank] : rank;
        result = init(&comms[rank], count, &id, rank, device, true);
    }
    result = tt_nccl_end_own_group(result);
    for (int rank = 0; rank < count && result != ncclSuccess && comms[rank]; rank++) {
        tt_nccl_submit_destruction(comms[rank]);
        comms[rank] = NULL;
    }
    return result;
}

TT_NCCL(ncclCommInitAll, ncclComm_t *comms, int count, const int *devices)
{
    return tt_nccl_conclude(init_all(comms, count, devices));
}

/* The program may be polling for the pointer, so it is set last. */
static ncclResult_t hand_over(ncclComm_t parent, const tt_nccl_task *task, tutti_comm *made)
{
    if (!made)
        return await_init(parent->tutti, parent); /* it is left out, but takes part */
    ncclResult_t result = await_init(made, parent);
    ncclComm_t child = result == ncclSuccess
                           ? tt_nccl_comm_create(tutti_comm_rank(made), tutti_comm_size(made),
                                                 parent->device, task->child_blocks)
                           : NULL;
    if (!child) {
        tutti_comm_destroy(made);
        return result == ncclSuccess ? tt_nccl_fail_memory() : result;
    }
    child->tutti = made;
    /* A nonblocking caller polls for the child, and must then find it whole. */
    __atomic_store_n(task->child, child, __ATOMIC_RELEASE);
    return ncclSuccess;
}

static ncclResult_t prepare_child(ncclComm_t comm, ncclComm_t *child, const ncclConfig_t *config,
                                  tt_nccl_task *task)
{
    TT_NCCL_NEED(child);
    *child = NULL;
    TT_NCCL_NEED(comm);
    task->child = child;
    task->child_blocks = comm->blocking;
    return read_config(config, &task->child_blocks);
}

static ncclResult_t run_split(ncclComm_t comm, const tt_nccl_task *task)
{
    tutti_comm *made;
    TT_NCCL_TRY(tt_nccl_translate(tutti_comm_split(comm->tutti, task->color, task->key, &made)));
    return hand_over(comm, task, made);
}

static ncclResult_t split(ncclComm_t comm, int color, int key, ncclComm_t *child,
                          const ncclConfig_t *config)
{
    tt_nccl_task task = {.run = run_split, .color = color, .key = key};
    TT_NCCL_TRY(prepare_child(comm, child, config, &task));
    TT_NCCL_TRY(tt_nccl_comm_check(comm));
    if (color < NCCL_SPLIT_NOCOLOR)
        return tt_nccl_fail(ncclInvalidArgument, "color %d is negative, but not NCCL_SPLIT_NOCOLOR",
                            color);
    return tt_nccl_submit(comm, task);
}

TT_NCCL(ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *child, ncclConfig_t *config)
{
    return tt_nccl_conclude(split(comm, color, key, child, config));
}

static ncclResult_t run_shrink(ncclComm_t comm, const tt_nccl_task *task)
{
    /* A subset releases no stream, and from here on the program hears no more of the failure. */
    if (tutti_comm_query(comm->tutti, NULL) != TUTTI_OK)
        tutti_comm_abort(comm->tutti);
    tutti_comm *made;
    TT_NCCL_TRY(
        tt_nccl_translate(tutti_comm_subset(comm->tutti, task->members, task->nmembers, &made)));
    TT_NCCL_TRY(hand_over(comm, task, made));
    comm->shrunk = true;
    return ncclSuccess;
}

static ncclResult_t list_members(ncclComm_t comm, const int *excluded, int count,
                                 tt_nccl_task *task)
{
    int *members = task->members = calloc((size_t)comm->nranks, sizeof *members);
    if (!members)
        return tt_nccl_fail_memory();
    for (int i = 0; i < count; i++)
        members[excluded[i]] = -1;
    for (int rank = 0; rank < comm->nranks; rank++)
        if (members[rank] != -1)
            members[task->nmembers++] = rank;
    return ncclSuccess;
}

static ncclResult_t shrink(ncclComm_t comm, const int *excluded, int count, ncclComm_t *child,
                           const ncclConfig_t *config, int flags)
{
    tt_nccl_task task = {.run = run_shrink};
    TT_NCCL_TRY(prepare_child(comm, child, config, &task));
    TT_NCCL_NEED(excluded);
    if (count < 1)
        return tt_nccl_fail(ncclInvalidArgument, "cannot exclude %d ranks", count);
    for (int i = 0; i < count; i++)
        if (excluded[i] < 0 || excluded[i] >= comm->nranks || excluded[i] == comm->rank)
            return tt_nccl_fail(ncclInvalidArgument, "rank %d of %d cannot exclude rank %d",
                                comm->rank, comm->nranks, excluded[i]);
    if (flags != NCCL_SHRINK_DEFAULT && flags != NCCL_SHRINK_ABORT)
        return tt_nccl_fail(ncclInvalidArgument, "unknown flags %d", flags);
    if ((flags == NCCL_SHRINK_ABORT || comm->revoked) && comm->tutti) {
        tt_nccl_comm_interrupt(comm);
        comm->aborting = false;
    } else {
        TT_NCCL_TRY(tt_nccl_comm_check(comm));
    }
    TT_NCCL_TRY(list_members(comm, excluded, count, &task));
    return tt_nccl_submit(comm, task);
}

TT_NCCL(ncclCommShrink, ncclComm_t comm, int *excluded, int count, ncclComm_t *child,
        ncclConfig_t *config, int flags)
{
    return tt_nccl_conclude(shrink(comm, excluded, count, child, config, flags));
}

static ncclResult_t make_id_to_grow(ncclComm_t comm, ncclUniqueId *id)
{
    TT_NCCL_NEED(comm);
    TT_NCCL_TRY(tt_nccl_comm_check(comm));
    return make_id(id, NULL);
}

TT_NCCL_EXPORT(ncclResult_t, ncclCommGetUniqueId, ncclComm_t comm, ncclUniqueId *id)
{
    return tt_nccl_report(make_id_to_grow(comm, id));
}

static ncclResult_t run_grow(ncclComm_t comm, const tt_nccl_task *task)
{
    tutti_comm *made;
    TT_NCCL_TRY(tt_nccl_translate_setup(tutti_comm_grow(
        comm->tutti, task->has_id ? &task->id : NULL, task->nranks, -1, NULL, &made)));
    return hand_over(comm, task, made);
}

static ncclResult_t grow(ncclComm_t comm, int nranks, const ncclUniqueId *id, int rank,
                         ncclComm_t *child, const ncclConfig_t *config)
{
    if (!comm)
        return init_rank(child, nranks, rank, 1, id, config);
    tt_nccl_task task = {.run = run_grow, .nranks = nranks, .has_id = id != NULL};
    TT_NCCL_TRY(prepare_child(comm, child, config, &task));
    TT_NCCL_TRY(tt_nccl_comm_check(comm));
    if (rank != -1 || nranks <= comm->nranks)
        return tt_nccl_fail(ncclInvalidArgument,
                            "a member passes rank -1 and a total above %d, not %d and %d",
                            comm->nranks, rank, nranks);
    if (id)
        memcpy(&task.id, id, sizeof task.id);
    return tt_nccl_submit(comm, task);
}

TT_NCCL_EXPORT(ncclResult_t, ncclCommGrow, ncclComm_t comm, int nranks, const ncclUniqueId *id,
               int rank, ncclComm_t *child, ncclConfig_t *config)
{
    return tt_nccl_conclude(grow(comm, nranks, id, rank, child, config));
}
