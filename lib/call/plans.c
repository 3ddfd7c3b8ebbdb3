#include "call/plans.h"

#include <string.h>

/* About 4 MiB. */
enum { MAX_WEIGHT = 1 << 15 };

static size_t weight_of(const tt_plan *plan)
{
    return 8 + (size_t)plan->schedule.noperands;
}

static void drop(tt_plans *plans, bool held_too)
{
    plans->weight = 0;
    memset(plans->recipes, 0, sizeof plans->recipes);
    for (size_t i = 0; i < TT_PLAN_BUCKETS; i++) {
        for (tt_cached_plan **link = &plans->buckets[i], *entry; (entry = *link);) {
            if (entry->holders > 0 && !held_too) {
                link = &entry->next;
            } else {
                *link = entry->next;
                tt_plan_destroy(entry->plan);
                free(entry);
            }
        }
    }
}

static tutti_status build(tutti_comm *comm, tt_cached_plan *entry, tt_device *device,
                          tt_error *error)
{
    const tt_plan_key *key = &entry->key;
    tt_request request = {.collective = key->collective,
                          .rank = key->alone ? 0 : comm->rank,
                          .nranks = key->alone ? 1 : comm->nranks,
                          .root = key->root,
                          .in_place = key->in_place,
                          .channels = key->choice.channels,
                          .layout = key->alone ? NULL : &comm->selector.layout,
                          .reproducible = comm->selector.reproducible};
    if (key->proxy_channel)
        request = (tt_request){key->collective, .nranks = 2, .root = 1, .channels = 1};
    tt_schedule schedule;
    TT_TRY(tt_algorithm_build(key->choice.algorithm, request, &schedule, error));
    if (key->proxy_channel)
        schedule.links[0] = (tt_link_name){key->root, key->proxy_channel};
    size_t message_bytes = comm->selector.message_bytes;
    if (tt_collective_is_paired(key->collective) && comm->selector.figures.blocks.count > 0)
        message_bytes = comm->device->ops->kernel->send_bytes(comm->device,
                                                              key->proxy_channel ? -1 : key->root);
    entry->chunk_limit = tt_chunk_limit(message_bytes, schedule.widest);
    tt_log(comm, TT_LOG_TRACE, "plans %s by %s: %u steps", tt_collectives[key->collective].name,
           key->choice.algorithm->name, schedule.nsteps);
    if (entry->chunk_limit > 0)
        return tt_plan_create(&entry->plan, &schedule, device, &comm->links->pool, error);
    tt_schedule_free(&schedule);
    return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                   "algorithm %s cannot serve this %s on %d ranks: its messages are too wide",
                   key->choice.algorithm->name, tt_collectives[key->collective].name, comm->nranks);
}

tutti_status tt_plans_add(tt_plans *plans, tutti_comm *comm, const tt_plan_key *key,
                          tt_device *device, tt_cached_plan **added, tt_error *error)
{
    if (plans->weight > MAX_WEIGHT)
        drop(plans, false);
    tt_cached_plan *entry = calloc(1, sizeof *entry);
    if (!entry)
        return tt_fail_memory(error);
    entry->key = *key;
    tutti_status status = build(comm, entry, device, error);
    if (status != TUTTI_OK) {
        free(entry);
        return status;
    }
    plans->weight += weight_of(entry->plan);
    entry->next = *tt_plans_bucket(plans, key);
    *added = *tt_plans_bucket(plans, key) = entry;
    return TUTTI_OK;
}

void tt_plans_destroy(tt_plans *plans)
{
    drop(plans, true);
}
