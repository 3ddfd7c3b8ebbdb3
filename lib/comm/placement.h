/* Gives a new communicator's selector its topology: the user's file, or else what the ranks find
 * out about their hosts. All ranks draw it from the same cards. */
#pragma once

#include "comm/comm.h"
#include "ports/platform.h"

/* A rank's part of its card. */
typedef struct tt_placement {
    tt_machine machine;
    uint64_t file;   /* a hash of what its topology file describes, or 0 */
    uint64_t tuning; /* the hash of its tuning table, or 0 */
    int32_t file_nodes, file_devices;
    int32_t device; /* which one of the cluster's it has */
    int32_t node;   /* the lowest rank with which it shares memory; each reader fills this in */
    uint32_t has_kernel; /* 1 if its device runs schedules by itself */
    int32_t parent_rank;
    double network_rate; /* of its node, if the transport knows; each reader fills this in too */
} tt_placement;

tutti_status tt_placement_describe(const tutti_comm *comm, tt_placement *mine, tt_error *error);

/* May take a round of the meeting, which is NULL for a lone rank. */
tutti_status tt_placement_settle(tutti_comm *comm, const tt_placement *all, tt_meeting *meeting,
                                 tt_error *error);
