#include "sim/party_solo.h"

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
