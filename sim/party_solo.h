/* Asks the simulator for a party's call. */
#pragma once

#include "sim/party.h"

/* What the party's step costs alone, at this size. */
tutti_status tt_party_solo(tt_solos *solos, const tt_workload *workload, tt_party party,
                           const tt_action *action, size_t bytes, const tt_solo **solo,
                           tt_error *error);

/* Likewise for another job. */
tutti_status tt_rival_solo(tt_solos *solos, const tt_rival *rival, const tt_solo **solo,
                           tt_error *error);
