/* The receiving side of the protocol in state.h: matches messages with receives. */
#pragma once

#include "messages/partner.h"

void tt_receiver_start(tutti_request *receive);
/* Takes the frames that have come. Says whether any had. */
bool tt_receiver_pull(tt_messages *messages, tt_partner *partner);
/* For a receive that is posted, or done. The second gives its message back, for the next. */
void tt_receiver_withdraw(tutti_request *receive);
/* A send to this rank itself. One that is not done is an offer, which can be withdrawn. */
void tt_receiver_take_own(tt_partner *self, tutti_request *send);
void tt_receiver_withdraw_own(tt_partner *self, tutti_request *send);
void tt_receiver_free_early(tt_messages *messages);
