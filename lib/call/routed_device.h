/* A dispatch or combine on a device with a kernel port. Each of its operations is a launch, with
 * the device's own jobs before and after. */
#pragma once

#include "call/routed.h"

/* Each comes for all communicators of a group before the next does. With `has_turn`, the stream has
 * just been given that. */
tutti_status tt_routed_begin(const tt_operation *operation, bool has_turn, tt_error *error);
tutti_status tt_routed_launch(const tt_operation *operation, bool aside, tt_error *error);
tutti_status tt_routed_finish(const tt_operation *operation, tt_error *error);
