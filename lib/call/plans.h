/* A communicator's plans, bounded in size and keyed on nothing that a buffer or a count decides. */
#pragma once

#include "comm/comm.h"
#include "engine/plan.h"

typedef struct tt_plan_key {
    tt_choice choice;
    tt_collective collective;
    int root;
    bool in_place;
    bool alone;            /* as if this were the only rank: a local copy */
    bool on_host;          /* although the communicator has another device */
    uint8_t proxy_channel; /* if not 0, a send or receive is with this rank's proxy, on that */
    bool routed;           /* its buffers are rows of a dispatch or combine */
} tt_plan_key;

typedef struct tt_cached_plan {
    tt_plan_key key;
    tt_plan *plan;
    size_t chunk_limit; /* the most bytes of a chunk that its messages hold */
    bool bound;
    void *program;            /* what a device that runs whole plans has made of it */
    _Atomic unsigned holders; /* calls that are queued with it */
    struct tt_cached_plan *next;
} tt_cached_plan;

/* What a recent call came to, for the next that differs only in its addresses. */
typedef struct tt_recipe {
    tt_cached_plan *plan; /* NULL for a transfer */
    size_t count;
    tt_collective collective;
    int root;
    size_t in_bytes, out_bytes;
    struct tt_turns *turns; /* NULL in an empty entry */
    tt_call call;
} tt_recipe;

enum { TT_PLAN_BUCKETS = 256 };

typedef struct tt_plans {
    tt_recipe recipes[64];
    tt_cached_plan *buckets[TT_PLAN_BUCKETS];
    size_t weight;
} tt_plans;

static inline tt_cached_plan **tt_plans_bucket(tt_plans *plans, const tt_plan_key *key)
{
    size_t hash = ((size_t)key->root * TT_COLLECTIVES + key->collective) * 2 + key->in_place;
    return &plans->buckets[(hash + hash / TT_PLAN_BUCKETS) % TT_PLAN_BUCKETS];
}

static inline tt_cached_plan *tt_plans_find(tt_plans *plans, const tt_plan_key *key)
{
    tt_cached_plan *entry = *tt_plans_bucket(plans, key);
    while (entry && !(entry->key.collective == key->collective && entry->key.root == key->root &&
                      entry->key.in_place == key->in_place && entry->key.alone == key->alone &&
                      entry->key.on_host == key->on_host && entry->key.routed == key->routed &&
                      entry->key.proxy_channel == key->proxy_channel &&
                      tt_same_choice(entry->key.choice, key->choice)))
        entry = entry->next;
    return entry;
}

/* Builds a plan that is not there. To make room, it may drop any plan that has no holders. */
tutti_status tt_plans_add(tt_plans *plans, tutti_comm *comm, const tt_plan_key *key,
                          tt_device *device, tt_cached_plan **entry, tt_error *error);
void tt_plans_destroy(tt_plans *plans);
