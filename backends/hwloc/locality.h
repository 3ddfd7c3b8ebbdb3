/* hwloc is opened on first need. Without it, tt_locality_discover finds nothing. */
#pragma once

#include "base/error.h"

/* Says why hwloc cannot be used, if it cannot. */
tutti_status tt_hwloc_load(tt_error *error);
