/* A communicator's tagged messages. Any thread may call these. Negative tags are the library's. */
#pragma once

#include "comm/comm.h"

/* Peers may send from now on. */
tutti_status tt_messages_open(tutti_comm *comm, tt_error *error);
/* Once the communicator has its members and its selector. */
void tt_messages_place(tutti_comm *comm);
/* Requests that are still live stay, and keep the communicator's structure, until they are freed.
 */
void tt_messages_close(tutti_comm *comm);
/* Whether the buffer of an unfinished request starts in these bytes. */
bool tt_messages_use(tutti_comm *comm, const void *memory, size_t bytes);

typedef struct tt_message_arguments {
    bool sends;
    void *buffer;
    size_t bytes;
    tutti_dtype dtype;
    int peer, tag;
} tt_message_arguments;

/* The arguments have been checked. The rest are as their public calls. */
tutti_status tt_request_start(tutti_comm *comm, const tt_message_arguments *arguments,
                              tutti_request **request, tt_error *error);
tutti_status tt_request_wait(tutti_request *request, double seconds, tutti_message_info *info,
                             tt_error *error);
tutti_status tt_request_cancel(tutti_request *request, tt_error *error);

/* An allgather of `bytes` bytes a rank, in host memory, for a communicator whose calls do not work
 * yet. */
tutti_status tt_messages_gather(tutti_comm *comm, const void *mine, size_t bytes, void *all,
                                tt_error *error);
