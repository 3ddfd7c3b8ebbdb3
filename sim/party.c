#include "sim/party.h"

int tt_party_of(const tt_workload *workload, int rank, const tt_action *action, tt_party *party)
{
    const tt_group *group = &workload->groups.items[action->group];
    int place = tt_group_place(group, rank), other = action->peer;
    if (place < 0 || !tt_range_has(action->ranks, rank))
        return -1;
    if (action->kind == TT_DO_CALL) {
        *party = (tt_party){action->group, tt_group_member(group, rank, place, 0), -1};
        return place;
    }
    if (other == TT_NEXT || other == TT_PREVIOUS)
        other = other == TT_NEXT ? place + 1 : place - 1;
    if (other < 0 || other == group->size || other == place)
        return -1;
    int peer = tt_group_member(group, rank, place, other);
    bool receives = action->kind == TT_DO_RECV;
    *party = (tt_party){action->group, receives ? peer : rank, receives ? rank : peer};
    return receives;
}

int tt_party_compare(const void *left, const void *right)
{
    const tt_party *a = left, *b = right;
    if (a->group != b->group)
        return TT_COMPARE(a->group, b->group);
    return a->sender != b->sender ? a->sender - b->sender : a->receiver - b->receiver;
}

tutti_status tt_party_solo(tt_solos *solos, const tt_workload *workload, tt_party party,
                           const tt_action *action, size_t bytes, const tt_solo **solo,
                           tt_error *error)
{
    bool pair = tt_party_is_pair(party);
    int size = tt_party_size(workload, party), root = pair ? 0 : action->peer;
    uint32_t *devices = calloc((size_t)size, sizeof *devices);
    if (!devices)
        return tt_fail_memory(error);
    for (int i = 0; i < size; i++)
        devices[i] =
            solos->scenario->job.items[tt_party_member(workload, party, (root + i) % size)];
    tt_priced_call call = {pair ? TT_RECV : action->collective, bytes, devices, (size_t)size,
                           action->pattern};
    tutti_status status = tt_solos_find(solos, call, solo, error);
    free(devices);
    return status;
}

tutti_status tt_rival_solo(tt_solos *solos, const tt_rival *rival, const tt_solo **solo,
                           tt_error *error)
{
    tt_priced_call call = {rival->collective, rival->bytes, rival->devices.items,
                           rival->devices.count, NULL};
    return tt_solos_find(solos, call, solo, error);
}
