/* Which ranks of a workload do the same at every moment. They compute alike, and meet ranks of the
 * same classes in calls that cost the same and load links of the same classes. So one rank, one
 * party and one edge of each class can be replayed for all. */
#pragma once

#include "sim/party.h"

typedef struct tt_known_party {
    tt_party party;
    uint32_t item;
} tt_known_party;

/* The items are the ranks, then the edges, then the parties. All zero, each is its own class. */
typedef struct tt_rank_classes {
    uint32_t *first; /* for each item, the first of its class */
    uint32_t *count; /* for each first item, the size of its class */
    uint32_t first_edge, first_party;
    TT_VECTOR(tt_known_party) parties; /* in order */
} tt_rank_classes;

/* Leaves them all zero for a recording, for fused steps, and if a call cannot be simulated: the
 * replay then says which. An `ideal` replay, in which calls take their bounds and share no links,
 * often has fewer classes. */
void tt_rank_classes_find(tt_rank_classes *classes, tt_solos *solos, const tt_workload *workload,
                          bool ideal);
void tt_rank_classes_free(tt_rank_classes *classes);

/* Replaces the party with the first of its class, and returns the size of that class. */
static inline uint32_t tt_first_party_alike(const tt_rank_classes *c, tt_party *party)
{
    if (!c->first)
        return 1;
    const tt_known_party *known =
        bsearch(party, c->parties.items, c->parties.count, sizeof *known, tt_party_compare);
    tt_assert(known);
    uint32_t first = c->first[known->item];
    *party = c->parties.items[first - c->first_party].party;
    return c->count[first];
}

static inline int tt_first_alike(const tt_rank_classes *classes, int rank)
{
    return classes->first ? (int)classes->first[rank] : rank;
}

static inline uint32_t tt_first_edge_alike(const tt_rank_classes *classes, uint32_t edge)
{
    return classes->first ? classes->first[classes->first_edge + edge] - classes->first_edge : edge;
}
