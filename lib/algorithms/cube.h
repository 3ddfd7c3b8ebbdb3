/* For algorithms that want a power of two. The first members of a team pair up as twins, as many
 * as are too many. The odd twin hands its data to the even one, and gets the result from it. */
#pragma once

#include "algorithms/phase.h"

typedef struct tt_cube {
    tt_team team;
    int dimensions, corners;
    int spare;     /* members beyond the corners */
    int me;        /* this member's corner, or -1 */
    tt_place twin; /* or TT_NOTHING */
} tt_cube;

static inline int tt_dimensions(int members)
{
    int dimensions = 0;
    while (members >> (dimensions + 1) > 0)
        dimensions++;
    return dimensions;
}

tt_cube tt_cube_of(tt_team team);

/* The member at a corner. One past the last corner gives the size of the team. */
static inline int tt_corner(tt_cube cube, int corner)
{
    return corner + TT_MIN(corner, cube.spare);
}

/* All that a member with no corner does. */
void tt_cube_sit_out(tt_builder *builder, tt_cube cube, tt_place in, tt_place out);

/* With which corner one exchanges in a round of halving, and which half it keeps. */
typedef struct tt_swap {
    int partner;
    bool keeps_upper;
} tt_swap;
typedef tt_swap tt_pairing(tt_cube cube, int round);

/* Halves the data down to one chunk a corner, and doubles it back. */
void tt_cube_allreduce(tt_builder *builder, tt_team team, tt_pairing *pairing, tt_place in,
                       tt_place out);
tt_phase_cut tt_cube_cut(int members);
