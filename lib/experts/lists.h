/* Makes a routing on the host. A device with a kernel port has its own way to do the same. */
#pragma once

#include "experts/experts.h"

/* As TT_CHECK_CHOICES. False, with the first that is out of range or a repeat. */
bool tt_choices_check(const tt_routing *routing, const int64_t *choices, size_t ntokens,
                      tt_bad_choice *bad);
/* As TT_MAKE_LISTS. Whatever peers have put in the table, no list names a row that is not there. */
void tt_lists_make(const tt_routing *routing, int32_t *counts);

void tt_fail_for_choice(tutti_comm *comm, tt_bad_choice bad);
