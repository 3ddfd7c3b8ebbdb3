#include "algorithms/cube.h"

tt_cube tt_cube_of(tt_team team)
{
    int dimensions = tt_dimensions(team.size), spare = team.size - (1 << dimensions);
    bool paired = team.me < 2 * spare;
    int me = !paired ? team.me - spare : team.me % 2 ? -1 : team.me / 2;
    return (tt_cube){team,  dimensions, 1 << dimensions,
                     spare, me,         tt_when(paired, tt_member(team, team.me ^ 1))};
}

void tt_cube_sit_out(tt_builder *b, tt_cube cube, tt_place in, tt_place out)
{
    tt_move(b, in, cube.twin);
    tt_move(b, cube.twin, out);
}

tt_phase_cut tt_cube_cut(int members)
{
    int corners = 1 << tt_dimensions(members);
    return (tt_phase_cut){corners, corners < members ? corners : TT_MAX(corners / 2, 1)};
}
