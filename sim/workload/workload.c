#include "sim/workload/workload.h"

#include <string.h>

tutti_status tt_workload_begin(tt_workload *workload, int nranks, tt_error *error)
{
    workload->nranks = nranks;
    return TT_PUSH(workload->groups, (tt_group){"all", nranks, 1, NULL}) ? TUTTI_OK
                                                                         : tt_fail_memory(error);
}

tutti_status tt_workload_add_program(tt_workload *workload, const char *path, tt_program **added,
                                     tt_error *error)
{
    if (!TT_PUSH(workload->programs, (tt_program){0}))
        return tt_fail_memory(error);
    *added = &workload->programs.items[workload->programs.count - 1];
    return ((*added)->path = strdup(path)) ? TUTTI_OK : tt_fail_memory(error);
}

static tutti_status make_of_one(tt_workload *workload, int nranks, tt_action action,
                                tt_error *error)
{
    *workload = (tt_workload){0};
    tt_program *program;
    TT_TRY(tt_workload_begin(workload, nranks, error));
    TT_TRY(tt_workload_add_program(workload, "", &program, error));
    return TT_PUSH(program->actions, action) ? TUTTI_OK : tt_fail_memory(error);
}

tutti_status tt_workload_of_call(tt_workload *workload, int nranks, tt_collective collective,
                                 size_t bytes, tt_error *error)
{
    return make_of_one(workload, nranks, (tt_action){TT_DO_CALL, collective, .bytes = bytes},
                       error);
}

tutti_status tt_workload_of_matmul(tt_workload *workload, int nranks, tt_shape shape, bool unfused,
                                   tt_error *error)
{
    tt_action step = {TT_DO_FUSED, .unfused = unfused, .shape = shape, .efficiency = 1};
    return make_of_one(workload, nranks, step, error);
}

void tt_workload_free(tt_workload *workload)
{
    for (size_t g = 0; g < workload->groups.count; g++)
        free(workload->groups.items[g].members);
    for (size_t p = 0; p < workload->programs.count; p++) {
        if (workload->programs.items[p].borrowed)
            continue;
        free(workload->programs.items[p].path);
        free(workload->programs.items[p].actions.items);
    }
    free(workload->groups.items);
    free(workload->programs.items);
    free(workload->patterns);
    *workload = (tt_workload){0};
}
