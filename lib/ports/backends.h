/* The backends of this build. One file outside the core defines these lists. */
#pragma once

#include "ports/transport.h"

/* Both end with NULL. The host comes first, and a pair of ranks takes the first transport that
 * joins them. */
extern const tt_device_ops *const tt_devices[];
extern const tt_transport_ops *const tt_transports[];
