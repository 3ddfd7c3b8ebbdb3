/* Process groups, as the groups of a workload. */
#include "sim/trace/program.h"
#include "toolkit/text/text.h"

static double figure(const json_t *group, const char *key)
{
    return json_number_value(json_object_get(group, key));
}

/* Leaves `members` NULL if the trace does not tell them. A list of ranks that PyTorch cut short
 * follows from its stride. */
static tutti_status list_members(const tt_traced_rank *p, const json_t *traced, tt_group *group)
{
    const json_t *ranks = json_object_get(traced, "ranks");
    double size = ranks ? (double)json_array_size(ranks) : figure(traced, "size");
    if (!traced || size < 1)
        size = p->nranks;
    double stride = size == p->nranks || size == 1 ? 1 : figure(traced, "stride");
    if (!ranks && (stride < 1 || size * stride > p->nranks))
        return TUTTI_OK;
    *group = (tt_group){.size = (int)size, .stride = ranks ? 1 : (int)stride};
    int own = tt_group_place(group, p->rank), *members = calloc((size_t)size, sizeof *members);
    bool *seen = calloc((size_t)p->nranks, sizeof *seen), valid = members && seen;
    for (int place = 0; valid && place < group->size; place++) {
        double rank = ranks ? json_number_value(json_array_get(ranks, (size_t)place))
                            : tt_group_member(group, p->rank, own, place);
        if ((valid = rank >= 0 && rank < p->nranks && !seen[(int)rank]))
            seen[members[place] = (int)rank] = true;
    }
    valid = valid && seen[p->rank];
    group->members = members;
    bool allocated = members && seen;
    free(seen);
    if (valid)
        return TUTTI_OK;
    if (!allocated)
        return tt_fail_memory(p->error);
    return tt_fail_in(p->error, p->path, 0,
                      "process group %.40s must list ranks below %d, each once, with %d among them",
                      json_string_value(json_object_get(traced, "name")), p->nranks, p->rank);
}

/* Turns the group into one that divides all ranks into teams like it, if that can be done. */
static bool generalise(tt_group *group, int nranks)
{
    const int *members = group->members;
    int stride = group->size > 1 ? members[1] - members[0] : 1;
    if (stride < 1 || nranks % (group->size * stride) != 0)
        return false;
    for (int place = 0; place < group->size; place++)
        if (members[place] != members[0] + place * stride ||
            members[place] / stride % group->size != place)
            return false;
    free(group->members);
    group->members = NULL;
    group->stride = stride;
    return true;
}

/* Each team has a name of its own. What the teams of a division share is their shape, and how many
 * groups of that shape a rank has before this one. */
static json_int_t count_alike_before(const tt_traced_rank *p, const char *shape)
{
    json_int_t count = 0;
    const char *name;
    json_t *other;
    json_object_foreach(p->groups, name, other)
    {
        const char *its = json_string_value(json_object_get(other, "shape"));
        count += its && strcmp(its, shape) == 0;
    }
    return count;
}

/* Takes over the group's members if it is new. */
static tutti_status find_or_add(tt_traced_job *job, const tt_traced_rank *p, json_t *traced,
                                tt_group *group, int *number)
{
    const char *name = json_string_value(json_object_get(traced, "name"));
    char key[256] = "";
    tt_append(group->name, sizeof group->name, "pg-%s", name ? name : "default");
    tt_text_disarm(group->name);
    if (group->members) {
        tt_append(key, sizeof key, "%d %d %s", group->size, group->members[0], name ? name : "");
    } else {
        tt_append(key, sizeof key, "%d by %d", group->size, group->stride);
        json_int_t before = traced ? count_alike_before(p, key) : -1;
        json_object_set_new(traced, "shape", json_string(key));
        tt_append(key, sizeof key, ", %lld", before);
    }
    if ((*number = (int)json_integer_value(json_object_get(job->known, key))))
        return TUTTI_OK;
    if ((*number = (int)job->workload->groups.count) == TT_MAX_GROUPS)
        return tt_fail_in(p->error, p->path, 0, "more than %d process groups", TT_MAX_GROUPS);
    if (json_object_set_new_nocheck(job->known, key, json_integer(*number)) != 0 ||
        !TT_PUSH(job->workload->groups, *group))
        return tt_fail_memory(p->error);
    group->members = NULL;
    return TUTTI_OK;
}

static bool has_smaller_groups(const tt_traced_rank *p)
{
    const char *name;
    json_t *group;
    json_object_foreach(p->groups, name, group)
    {
        size_t size = json_array_size(json_object_get(group, "ranks"));
        if (size > 0 && size < (size_t)p->nranks)
            return true;
    }
    /* Without pg_config, there may be any. */
    return json_object_size(p->groups) == 0 && p->nranks > 2;
}

tutti_status tt_traced_group(tt_traced_job *job, const tt_traced_rank *p,
                             const tt_traced_call *call, int *number)
{
    *number = -1;
    if (job->partial && tt_collective_is_paired(call->collective))
        return TUTTI_OK;
    const json_t *found = json_object_get(call->group, "number");
    if (found) {
        *number = (int)json_integer_value(found);
        return TUTTI_OK;
    }
    job->guessed = job->guessed || (!call->group && has_smaller_groups(p));
    tt_group group = {0};
    tutti_status status = list_members(p, call->group, &group);
    if (status == TUTTI_OK && group.members && (!job->partial || generalise(&group, p->nranks)))
        status = find_or_add(job, p, call->group, &group, number);
    free(group.members);
    json_object_set_new(call->group, "number", json_integer(*number));
    return status;
}
