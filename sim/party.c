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
