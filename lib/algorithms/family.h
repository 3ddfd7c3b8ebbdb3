/* What all trees share. A kind of tree only says who a member's parent and children are. */
#pragma once

#include "algorithms/phase.h"

/* Links; TT_NOTHING for the root's parent and for a child that is missing. */
typedef struct tt_family {
    tt_place parent;
    tt_place children[24];
} tt_family;

/* Tiles flow up the tree for a reduce, down it for a broadcast, and both ways at once for an
 * allreduce. */
void tt_family_run(tt_builder *builder, const tt_family *family, tt_place in, tt_place out);
