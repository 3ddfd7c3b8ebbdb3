#include "algorithms/family.h"

void tt_family_run(tt_builder *b, const tt_family *family, tt_place in, tt_place out)
{
    bool up = tt_building(b) != TT_BROADCAST, down = tt_building(b) != TT_REDUCE;
    bool root = family->parent.space == TT_NOWHERE;
    tt_from(b, tt_when(up || root, in));
    for (size_t i = 0; up && i < TT_LENGTH(family->children); i++)
        tt_from(b, family->children[i]);
    if (!root && up) {
        tt_to(b, family->parent);
        tt_emit(b);
        tt_new_lane(b);
    }
    if (!root && !down)
        return;
    tt_from(b, family->parent);
    tt_to(b, out);
    for (size_t i = 0; down && i < TT_LENGTH(family->children); i++)
        tt_to(b, family->children[i]);
    tt_emit(b);
    tt_new_lane(b);
}
