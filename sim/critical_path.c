#include "sim/critical_path.h"

#include <string.h>

static bool belongs(const tt_path_part *step, const tt_path_part *part)
{
    return step->group == part->group && step->slowed == part->slowed &&
           (step->name == part->name || strcmp(step->name, part->name) == 0);
}

void tt_path_extend(tt_critical_path *path, tt_path_part step)
{
    size_t i = 0;
    while (i < path->count && i < TT_PATH_PARTS - 1 && !belongs(&step, &path->parts[i]))
        i++;
    tt_path_part *part = &path->parts[i];
    if (i == path->count) {
        path->count++;
        *part = (tt_path_part){step.name, step.group, .edge = TT_NO_EDGE};
        if (i == TT_PATH_PARTS - 1)
            *part = (tt_path_part){"other steps", -1, .edge = TT_NO_EDGE};
    }
    part->seconds += step.seconds;
    part->busy += step.busy;
    /* Among the others, a slowed link must not get lost. */
    if (step.slowed != part->slowed ? step.slowed : step.seconds > part->longest * (1 + 1e-9)) {
        part->longest = step.seconds;
        part->edge = step.edge;
        part->slowed = step.slowed;
    }
}

void tt_path_copy(tt_critical_path *to, const tt_critical_path *from)
{
    to->count = from->count;
    memcpy(to->parts, from->parts, from->count * sizeof *from->parts);
}

static int compare_parts(const void *left, const void *right)
{
    return TT_COMPARE(((const tt_path_part *)right)->seconds,
                      ((const tt_path_part *)left)->seconds);
}

void tt_path_sort(tt_critical_path *path)
{
    qsort(path->parts, path->count, sizeof *path->parts, compare_parts);
}
