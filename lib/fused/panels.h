/* Where a fused call's panels lie, and what the device does to each. The output stays untouched
 * until a collective has ended well, which shows that all ranks have one shape. */
#pragma once

#include "fused/fused.h"
#include "ports/call.h"

/* Finds the memory that the call needs, on the thread that will run it. */
tutti_status tt_fused_equip(const tt_fused *fused, tt_error *error);

/* The collective of a panel, or with TT_HANDSHAKE the empty one. */
#define TT_HANDSHAKE SIZE_MAX
void tt_fused_call(const tt_fused *fused, size_t panel, const tt_call *whole,
                   const tt_schedule *schedule, tt_call *call);

/* The device's work goes in steps. Step s takes up the panel that has moved through its slot, if
 * any has, and then makes panel s ready there. */
size_t tt_fused_steps(const tt_fused *fused);
tutti_status tt_fused_step(const tt_fused *fused, size_t step, void *stream, tt_error *error);
