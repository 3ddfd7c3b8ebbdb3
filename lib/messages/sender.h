/* The sending side of the protocol in state.h, to other ranks. */
#pragma once

#include "messages/partner.h"

void tt_sender_start(tt_partner *partner, tutti_request *send);
/* A GRANT, CREDIT or WANT has come. */
void tt_sender_hear(tt_messages *messages, tt_partner *partner, tt_frame_type type, uint64_t number,
                    int tag);
/* Posts what the link has room for. Says whether anything moved. */
bool tt_sender_push(tt_messages *messages, tt_partner *partner);
/* For a send that is held or offered. */
void tt_sender_withdraw(tt_partner *partner, tutti_request *send);
