/* The executor's part in a dispatch or combine. The host makes the lists and weighs the rows. */
#pragma once

#include "call/routed.h"

tt_progress tt_routed_advance(tt_operation *operation);
