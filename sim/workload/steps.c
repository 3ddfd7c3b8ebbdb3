#include "sim/workload/reader.h"

#include <string.h>

enum { MAX_DEPTH = 8 };

/* A step has one of these keys, which says what it is. The first go by tt_collective. */
enum { SENDRECV = TT_BARRIER, SEND, RECV, COMPUTE, WAIT, REPEAT, JOIN, FUSED, VERBS = FUSED + 3 };

static const tt_collective fused[] = {TT_ALLREDUCE, TT_REDUCE_SCATTER, TT_ALLGATHER};

static const char *verb_name(int verb)
{
    static const char *const others[] = {"sendrecv", "send",   "recv", "compute",
                                         "wait",     "repeat", "join"};
    return verb < SENDRECV ? tt_collectives[verb].name
           : verb < FUSED  ? others[verb - SENDRECV]
                           : tt_fused_name(fused[verb - FUSED]);
}

static tutti_status find_verb(tt_document *d, tt_field step, int *verb)
{
    TT_TRY(tt_expect(d, step, YAML_MAPPING_NODE));
    for (*verb = 0; *verb < VERBS; ++*verb)
        if (tt_document_find(d, step.value, verb_name(*verb)))
            return TUTTI_OK;
    /* One of its keys may be a verb misspelt. */
    tt_field known[VERBS + 6] = {
        [VERBS] = {.key = "group"}, {.key = "overlap"}, {.key = "peer"}, {.key = "root"},
        {.key = "steps"},           {.key = "type"}};
    for (int i = 0; i < VERBS; i++)
        known[i].key = verb_name(i);
    TT_TRY(tt_read_fields(d, step, known, TT_LENGTH(known)));
    return tt_fail_at(d, step.value,
                      "a step needs compute, a collective, send, recv, wait or repeat");
}

static tutti_status read_compute(tt_workload_reader *r, tt_field step, tt_action *action)
{
    tt_document *d = &r->document;
    tt_field fields[] = {{"compute", true, NULL}, {"group", false, NULL}};
    const char *text;
    action->kind = TT_DO_COMPUTE;
    TT_TRY(tt_read_fields(d, step, fields, TT_LENGTH(fields)));
    TT_TRY(tt_read_text(d, fields[0], &text));
    TT_TRY(strcasestr(text, "FLOP") ? tt_read_figure(d, fields[0], &tt_works, &action->flop)
                                    : tt_read_figure(d, fields[0], &tt_times, &action->seconds));
    action->flop /= r->efficiency;
    return tt_read_group_name(r, fields[1], &action->group);
}

static tutti_status read_wait(tt_workload_reader *r, tt_field step, tt_action *action)
{
    tt_field wait = {"wait", true, NULL};
    action->kind = TT_DO_WAIT;
    TT_TRY(tt_read_fields(&r->document, step, &wait, 1));
    return tt_read_group_name(r, wait, &action->group);
}

static tutti_status read_peer(tt_workload_reader *r, tt_field field, tt_action *action)
{
    const char *text = "";
    if (action->kind != TT_DO_CALL)
        TT_TRY(tt_read_text(&r->document, field, &text));
    bool next = strcmp(text, "next") == 0;
    if (next || strcmp(text, "previous") == 0) {
        action->peer = next ? TT_NEXT : TT_PREVIOUS;
        return TUTTI_OK;
    }
    uint32_t place = 0, size = (uint32_t)r->workload->groups.items[action->group].size;
    TT_TRY(tt_read_whole(&r->document, field, 0, size - 1, &place));
    action->peer = (int)place;
    return TUTTI_OK;
}

static tutti_status read_blocks(tt_workload_reader *r, tt_field list, const tt_action *action)
{
    tt_document *d = &r->document;
    const tt_group *group = &r->workload->groups.items[action->group];
    if (r->rank < 0 || !group->members || tt_collective_blocks(action->collective, 2) == 1)
        return tt_fail_at(d, list.value, "only a recorded call with per-rank counts has blocks");
    size_t count = action->collective == TT_ALLTOALL ? (size_t)group->size : 1;
    TT_TRY(tt_expect(d, list, YAML_SEQUENCE_NODE));
    if (tt_list_length(list.value) != count)
        return tt_fail_at(d, list.value, "blocks must be a list of %zu", count);
    size_t step = r->workload->programs.items[r->rank].actions.count;
    TT_TRY(tt_block_list_begin(&r->blocks, r->rank, step, d->error));
    for (size_t i = 0; i < count; i++) {
        const char *text;
        char *end;
        TT_TRY(tt_read_text(d, (tt_field){"a block", true, tt_list_item(d, list.value, i)}, &text));
        size_t bytes = strtoull(text, &end, 10);
        if (end == text || *end || bytes > action->bytes)
            return tt_fail_at(d, list.value, "a block must be 0 to %zu bytes", action->bytes);
        TT_TRY(tt_block_list_add(&r->blocks, bytes, d->error));
    }
    return TUTTI_OK;
}

static tutti_status read_call(tt_workload_reader *r, tt_field step, int verb, tt_action *action)
{
    tt_document *d = &r->document;
    bool paired = verb > SENDRECV, rooted = verb < SENDRECV && tt_collectives[verb].rooted;
    tt_field fields[] = {{verb_name(verb), true, NULL},
                         {"group", false, NULL},
                         {"overlap", false, NULL},
                         {"blocks", false, NULL},
                         {paired ? "peer" : "root", paired, NULL}};
    double bytes = 0;
    action->kind = verb == SEND ? TT_DO_SEND : verb == RECV ? TT_DO_RECV : TT_DO_CALL;
    action->collective = verb < SENDRECV ? (tt_collective)verb : TT_SEND;
    TT_TRY(tt_read_fields(d, step, fields, TT_LENGTH(fields) - !(paired || rooted)));
    TT_TRY(tt_read_figure(d, fields[0], &tt_sizes, &bytes));
    action->bytes = (size_t)(bytes + 0.5);
    TT_TRY(tt_read_group_name(r, fields[1], &action->group));
    TT_TRY(tt_read_flag(d, fields[2], &action->overlap));
    if (fields[3].value)
        TT_TRY(read_blocks(r, fields[3], action));
    return read_peer(r, fields[4], action);
}

static tutti_status read_type(tt_document *d, tt_field field, tutti_dtype *dtype)
{
    const char *text = tt_dtypes[TUTTI_BFLOAT16].name;
    if (field.value)
        TT_TRY(tt_read_text(d, field, &text));
    *dtype = (tutti_dtype)tt_dtype_find(text);
    if (tt_multiplies(*dtype))
        return TUTTI_OK;
    return tt_fail_at(d, field.value, "type must be float16, bfloat16, float32 or float64");
}

static tutti_status read_fused(tt_workload_reader *r, tt_field step, int verb, tt_action *action)
{
    tt_document *d = &r->document;
    tt_field fields[] = {
        {verb_name(verb), true, NULL}, {"group", false, NULL}, {"type", false, NULL}};
    TT_TRY(tt_read_fields(d, step, fields, TT_LENGTH(fields)));
    const yaml_node_t *list = fields[0].value;
    if (list->type != YAML_SEQUENCE_NODE || tt_list_length(list) != 3)
        return tt_fail_at(d, list, "%s needs [m, n, k], such as [4096, 8192, 1024]", fields[0].key);
    static const char *const names[] = {"m", "n", "k"};
    uint32_t sizes[3] = {0};
    for (size_t i = 0; i < 3; i++)
        TT_TRY(tt_read_whole(d, (tt_field){names[i], true, tt_list_item(d, list, i)}, i < 2,
                             INT32_MAX, &sizes[i]));
    action->kind = TT_DO_FUSED;
    action->shape = (tt_shape){fused[verb - FUSED], sizes[0], sizes[1], .k = sizes[2]};
    action->efficiency = r->efficiency;
    TT_TRY(read_type(d, fields[2], &action->shape.dtype));
    return tt_read_group_name(r, fields[1], &action->group);
}

static tutti_status spend(tt_workload_reader *r, const yaml_node_t *at, size_t steps)
{
    if (steps > r->budget)
        return tt_fail_at(&r->document, at, "more than %d steps, with repeats unrolled",
                          r->rank < 0 ? TT_MAX_ACTIONS : TT_MAX_RECORDED_ACTIONS);
    r->budget -= steps;
    return TUTTI_OK;
}

static tutti_status read_action(tt_workload_reader *r, tt_field step, int verb, tt_rank_range ranks,
                                tt_program *program)
{
    tt_action action = {.line = (uint32_t)step.value->start_mark.line + 1, .ranks = ranks};
    TT_TRY(verb == COMPUTE ? read_compute(r, step, &action)
           : verb == WAIT  ? read_wait(r, step, &action)
           : verb >= FUSED ? read_fused(r, step, verb, &action)
                           : read_call(r, step, verb, &action));
    return TT_PUSH(program->actions, action) ? TUTTI_OK : tt_fail_memory(r->document.error);
}

/* A list that is being read, and then repeated. */
typedef struct loop {
    const yaml_node_t *list;
    size_t next, first_action;
    uint32_t times;
    tt_rank_range ranks;
} loop;

/* Narrows the range. */
static tutti_status read_range(tt_workload_reader *r, tt_field field, tt_rank_range *range)
{
    tt_document *d = &r->document;
    if (!field.value)
        return TUTTI_OK;
    tt_field fields[] = {{"from", true, NULL}, {"to", true, NULL}};
    uint32_t from = (uint32_t)range->first;
    uint32_t to = from + (uint32_t)(range->count ? range->count : r->workload->nranks) - 1;
    TT_TRY(tt_read_fields(d, field, fields, TT_LENGTH(fields)));
    TT_TRY(tt_read_whole(d, fields[0], from, to, &from));
    TT_TRY(tt_read_whole(d, fields[1], from, to, &to));
    *range = (tt_rank_range){(int)from, (int)(to - from + 1)};
    return TUTTI_OK;
}

static tutti_status open_loop(tt_workload_reader *r, tt_field step, loop *opened)
{
    tt_document *d = &r->document;
    tt_field fields[] = {{"repeat", true, NULL}, {"steps", true, NULL}, {"ranks", false, NULL}};
    TT_TRY(tt_read_fields(d, step, fields, TT_LENGTH(fields)));
    TT_TRY(read_range(r, fields[2], &opened->ranks));
    TT_TRY(tt_read_count(d, fields[0], TT_MAX_ACTIONS, &opened->times));
    opened->list = fields[1].value;
    return tt_expect(d, fields[1], YAML_SEQUENCE_NODE);
}

static tutti_status unroll(tt_workload_reader *r, const loop *ended, tt_program *program)
{
    size_t copies = (program->actions.count - ended->first_action) * (ended->times - 1);
    TT_TRY(spend(r, ended->list, copies));
    for (size_t i = 0; i < copies; i++)
        if (!TT_PUSH(program->actions, program->actions.items[ended->first_action + i]))
            return tt_fail_memory(r->document.error);
    return TUTTI_OK;
}

tutti_status tt_read_steps(tt_workload_reader *r, tt_field steps, tt_program *program)
{
    tt_document *d = &r->document;
    TT_TRY(tt_expect(d, steps, YAML_SEQUENCE_NODE));
    loop loops[MAX_DEPTH] = {{steps.value, .times = 1}};
    for (size_t depth = 1; depth > 0;) {
        loop *inner = &loops[depth - 1];
        if (inner->next == tt_list_length(inner->list)) {
            TT_TRY(unroll(r, inner, program));
            depth--;
            continue;
        }
        tt_field step = {"a step", true, tt_list_item(d, inner->list, inner->next++)};
        int verb;
        TT_TRY(spend(r, step.value, 1));
        TT_TRY(find_verb(d, step, &verb));
        if (verb != REPEAT) {
            TT_TRY(verb == JOIN ? tt_read_join(r, step)
                                : read_action(r, step, verb, inner->ranks, program));
            continue;
        }
        if (depth == MAX_DEPTH)
            return tt_fail_at(d, step.value, "repeats are nested more than %d deep", MAX_DEPTH - 1);
        loops[depth] = (loop){.first_action = program->actions.count, .ranks = inner->ranks};
        TT_TRY(open_loop(r, step, &loops[depth++]));
    }
    return TUTTI_OK;
}
