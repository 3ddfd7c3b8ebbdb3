/* What a rank does with the frames of access.h. It trusts nothing in them. */
#pragma once

#include "messages/partner.h"

/* Takes the frame that the partner's link has shown. False if it must wait, or the link broke. */
bool tt_target_take(tt_messages *messages, tt_partner *partner, tt_frame_type type);
/* Posts the next piece of a get's answer, if one is due and the link has room. */
bool tt_target_answer(tt_messages *messages, tt_partner *partner);
