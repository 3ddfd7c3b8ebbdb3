/* The ranks that meet in a step: a team, or a sender and its receiver. */
#pragma once

#include "sim/solo.h"

typedef struct tt_party {
    uint32_t group;
    int sender, receiver; /* of a pair; for a team its first rank and -1 */
} tt_party;

/* The rank's place in the party of its call, send or receive, or -1 if it skips the step. */
int tt_party_of(const tt_workload *workload, int rank, const tt_action *action, tt_party *party);

/* For anything that begins with a party. */
int tt_party_compare(const void *left, const void *right);

static inline bool tt_party_is_pair(tt_party party)
{
    return party.receiver >= 0;
}

static inline int tt_party_size(const tt_workload *workload, tt_party party)
{
    return tt_party_is_pair(party) ? 2 : workload->groups.items[party.group].size;
}

static inline int tt_party_member(const tt_workload *workload, tt_party party, int place)
{
    if (tt_party_is_pair(party))
        return place ? party.receiver : party.sender;
    return tt_group_member(&workload->groups.items[party.group], party.sender, 0, place);
}
