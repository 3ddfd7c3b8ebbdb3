/* Picks from Kineto's events what a replay needs. */
#include "sim/trace/file.h"
#include "sim/trace/rank.h"
#include "toolkit/text/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static const char *text_at(const json_t *object, const char *key)
{
    return text_of(json_object_get(object, key));
}

/* Some numbers come as text, such as "stream 7". Returns -1 for none. */
static double number_of(const json_t *value)
{
    if (json_is_number(value))
        return json_number_value(value);
    const char *digits = strpbrk(text_of(value), "0123456789");
    return digits ? strtod(digits, NULL) : -1;
}

static double number_at(const json_t *object, const char *key)
{
    return number_of(json_object_get(object, key));
}

static int as_rank(double number)
{
    return number >= 0 && number < TT_MAX_RANKS ? (int)number : -1;
}

static bool starts(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

/* Each layer spells them in its own way: all_gather, _allgather_base, allgather_into_tensor. */
static tt_collective find_collective(const char *name)
{
    static const struct {
        const char *start;
        tt_collective collective;
    } names[] = {{"allreduce", TT_ALLREDUCE},
                 {"reducescatter", TT_REDUCE_SCATTER},
                 {"reduce", TT_REDUCE},
                 {"broadcast", TT_BROADCAST},
                 {"allgather", TT_ALLGATHER},
                 {"alltoall", TT_ALLTOALL},
                 {"gather", TT_GATHER},
                 {"scatter", TT_SCATTER},
                 {"barrier", TT_BARRIER},
                 {"send", TT_SEND},
                 {"recv", TT_RECV}};
    char letters[32] = "";
    for (size_t n = 0; *name && n + 1 < sizeof letters; name++)
        if (*name != '_')
            letters[n++] = *name;
    for (size_t i = 0; i < TT_LENGTH(names); i++)
        if (starts(letters, names[i].start))
            return names[i].collective;
    return TT_COLLECTIVES;
}

/* By the names of c10's ScalarType and of C++, where the first that matches wins. 0 if unknown. */
static int type_bytes(const char *name)
{
    static const struct {
        const char *part;
        int bytes;
    } types[] = {{"complexdouble", 16},
                 {"complex<double", 16},
                 {"complexfloat", 8},
                 {"complex<float", 8},
                 {"complex", 4},
                 {"float8", 1},
                 {"float4", 1},
                 {"16", 2},
                 {"64", 8},
                 {"int8", 1},
                 {"half", 2},
                 {"short", 2},
                 {"long", 8},
                 {"double", 8},
                 {"float", 4},
                 {"int", 4},
                 {"char", 1},
                 {"byte", 1},
                 {"bool", 1}};
    for (size_t i = 0; i < TT_LENGTH(types); i++)
        if (strcasestr(name, types[i].part))
            return types[i].bytes;
    return 0;
}

/* Lists come as text. NULL for an empty one, and for a long one, which PyTorch cuts short. */
static json_t *list_at(const json_t *args, const char *key)
{
    json_t *value = json_object_get(args, key);
    json_t *list = json_is_array(value) ? json_incref(value) : json_loads(text_of(value), 0, NULL);
    if (json_array_size(list) > 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *named_group(tt_traced_rank *p, const char *name)
{
    if (!json_object_get(p->groups, name))
        json_object_set_new(p->groups, name, json_pack("{ss}", "name", name));
    return json_object_get(p->groups, name);
}

static json_t *read_group(tt_traced_rank *p, const json_t *args)
{
    const char *name = text_at(args, "Process Group Name");
    json_t *group = *name ? named_group(p, name) : NULL;
    if (!group && strlen(text_at(args, "Process Group Ranks")) > strlen("[]"))
        group = named_group(p, text_at(args, "Process Group Ranks"));
    if (!group || json_object_get(group, "size") ||
        starts(text_at(args, "Collective name"), "wait"))
        return group;
    json_object_set_new(group, "size", json_real(number_at(args, "Group size")));
    json_object_set_new(group, "stride", json_real(number_at(args, "Global rank stride")));
    if (!json_object_get(group, "ranks"))
        json_object_set_new(group, "ranks", list_at(args, "Process Group Ranks"));
    return group;
}

static void read_parameters(tt_traced_rank *p, const json_t *args, tt_traced_call *call)
{
    double elements = fmax(number_at(args, "In msg nelems"), number_at(args, "Out msg nelems"));
    int width = type_bytes(text_at(args, "dtype"));
    call->collective = find_collective(text_at(args, "Collective name"));
    call->bytes = width ? elements * width : -1;
    call->group = read_group(p, args);
    call->sequence = number_at(args, "Seq");
    if (tt_collective_is_paired(call->collective))
        call->peer =
            as_rank(number_at(args, call->collective == TT_SEND ? "Dst Rank" : "Src Rank"));
    json_t *splits = call->collective == TT_ALLTOALL ? list_at(args, "In split size") : NULL;
    if (splits && json_array_append_new(p->splits, splits) == 0) {
        call->splits = splits;
        call->bytes = width ? number_at(args, "In msg nelems") * width : -1;
    }
}

static void read_shapes(const json_t *args, tt_traced_call *call)
{
    const json_t *shapes = json_object_get(args, "Input Dims");
    const json_t *types = json_object_get(args, "Input type");
    call->one_block = call->collective == TT_ALLGATHER || call->collective == TT_GATHER;
    /* These two may have no input. */
    if (shapes || call->collective == TT_BARRIER || call->collective == TT_SCATTER)
        call->bytes = 0;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *shape = json_array_get(shapes, i);
        double bytes = type_bytes(text_of(json_array_get(types, i)));
        bool known = bytes > 0;
        for (size_t d = 0; d < json_array_size(shape); d++) {
            double extent = number_of(json_array_get(shape, d));
            known &= extent >= 0;
            bytes *= extent;
        }
        if (!known) {
            call->bytes = -1;
            return;
        }
        call->bytes += bytes;
    }
}

/* An operator's first scalar is its root or peer, if it has one, and its last flag is async_op. */
static void read_request(const json_t *args, tt_traced_call *call)
{
    const json_t *inputs = json_object_get(args, "Concrete Inputs");
    bool paired = tt_collective_is_paired(call->collective);
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *input = text_of(json_array_get(inputs, i));
        if (isdigit((unsigned char)*input) && call->peer < 0 &&
            (paired || tt_collectives[call->collective].rooted))
            call->peer = as_rank(strtod(input, NULL));
        if (starts(input, "True") || starts(input, "False"))
            call->blocking = starts(input, "False");
    }
}

static bool is_transfer(const char *kernel)
{
    static const char *const names[] = {"nccl",        "rccl",      "void nccl",
                                        "tutti_small", "tutti_sum", "tutti_any"};
    for (size_t i = 0; i < TT_LENGTH(names); i++)
        if (starts(kernel, names[i]))
            return true;
    return false;
}

/* Returns the list that the event belongs in, or NULL if it shows no call. */
static tt_traced_calls *read_call(tt_traced_rank *p, const char *name, bool on_gpu,
                                  const json_t *args, tt_traced_call *call)
{
    const char *collective = text_at(args, "Collective name");
    if (on_gpu && !is_transfer(name))
        return NULL;
    if (on_gpu || strcmp(name, "record_param_comms") == 0) {
        read_parameters(p, args, call);
        if (on_gpu)
            return &p->transfers;
        if (strcmp(collective, "wait") == 0)
            return &p->waits;
        /* A barrier holds an allreduce, which has an event of its own. */
        bool known = call->collective != TT_COLLECTIVES && call->collective != TT_BARRIER;
        return known ? &p->parameters : NULL;
    }
    bool requests = starts(name, "c10d::");
    if (!requests && !starts(name, "nccl:") && !starts(name, "gloo:") && !starts(name, "tutti:"))
        return NULL;
    if ((call->collective = find_collective(strrchr(name, ':') + 1)) == TT_COLLECTIVES)
        return NULL;
    if (requests) {
        read_request(args, call);
        return &p->requests;
    }
    read_shapes(args, call);
    return &p->annotations;
}

static tt_traced_spans *find_spans(tt_traced_rank *p, const char *name, const char *category)
{
    if (starts(category, "cuda_runtime") || starts(category, "cuda_driver") ||
        starts(category, "runtime")) {
        if (strstr(name, "Synchronize"))
            return &p->syncs;
        bool launches = strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset");
        return launches ? &p->launches : NULL;
    }
    if (starts(name, "aten::"))
        return &p->operators;
    bool ends_step = starts(name, "Optimizer.step") || starts(name, "ProfilerStep");
    return ends_step ? &p->steps : NULL;
}

static tutti_status read_stream_wait(tt_traced_rank *p, double time, const json_t *args)
{
    tt_stream_wait wait = {time, number_at(args, "stream"), number_at(args, "wait_on_stream"),
                           number_at(args, "wait_on_cuda_event_record_corr_id")};
    return TT_PUSH(p->stream_waits, wait) ? TUTTI_OK : tt_fail_memory(p->error);
}

static tutti_status read_event(void *context, json_t *event, size_t line)
{
    tt_traced_rank *p = context;
    const char *name = text_at(event, "name"), *category = text_at(event, "cat");
    if (strcmp(text_at(event, "ph"), "X") != 0 || starts(category, "gpu_user_annotation"))
        return TUTTI_OK;
    const json_t *args = json_object_get(event, "args");
    bool on_gpu = starts(category, "kernel") || starts(category, "gpu_mem") ||
                  starts(category, "memcpy") || starts(category, "memset");
    double begin = number_at(event, "ts"), duration = number_at(event, "dur");
    if (strcmp(name, "Stream Wait Event") == 0)
        return read_stream_wait(p, begin, args);
    /* CUPTI gives the time 0 to work that it failed to time. */
    if (on_gpu && begin == 0 && duration == 0)
        return TUTTI_OK;
    tt_traced_span span = {begin, begin, begin + fmax(duration, 0), number_at(event, "tid"),
                           number_at(args, "correlation")};
    if (on_gpu && number_at(args, "stream") >= 0)
        span.lane = number_at(args, "stream");
    tt_traced_call call = {span, .bytes = -1, .peer = -1, .line = (uint32_t)line};
    tt_traced_calls *calls = read_call(p, name, on_gpu, args, &call);
    tt_traced_spans *spans = on_gpu ? &p->kernels : find_spans(p, name, category);
    if (!calls && !spans)
        return TUTTI_OK;
    if (!(begin >= 0 && span.end < 1e17 && json_object_get(event, "dur")))
        return tt_fail_in(p->error, p->path, line, "an event needs ts and dur, in microseconds");
    if (!(call.bytes <= 0x1p48))
        return tt_fail_in(p->error, p->path, line, "a call has more than 262144 GiB");
    bool kept = calls ? TT_PUSH(*calls, call) : TT_PUSH(*spans, span);
    return kept ? TUTTI_OK : tt_fail_memory(p->error);
}

static tutti_status read_job(void *context, json_t *job, size_t line)
{
    tt_traced_rank *p = context;
    p->rank = as_rank(number_at(job, "rank"));
    p->nranks = as_rank(number_at(job, "world_size") - 1) + 1;
    if (p->rank < 0 || p->rank >= p->nranks)
        return tt_fail_in(p->error, p->path, line,
                          "distributedInfo needs a world_size of 1 to %d, and a rank below it",
                          TT_MAX_RANKS);
    const json_t *groups = json_object_get(job, "pg_config");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *listed = json_array_get(groups, i);
        json_t *group = named_group(p, text_at(listed, "pg_name"));
        json_object_set_new(group, "ranks", list_at(listed, "ranks"));
    }
    return TUTTI_OK;
}

tutti_status tt_traced_rank_read(tt_traced_rank *p, const char *path, tt_error *error)
{
    *p = (tt_traced_rank){path, error, .groups = json_object(), .splits = json_array()};
    if (!p->groups || !p->splits)
        return tt_fail_memory(error);
    TT_TRY(tt_trace_file_visit(path, (tt_trace_visitor){p, read_event, read_job}, error));
    if (p->nranks == 0)
        return tt_fail_in(error, path, 0,
                          "the trace has no distributedInfo, which gives its rank; start the "
                          "profiler after init_process_group");
    return TUTTI_OK;
}

void tt_traced_rank_free(tt_traced_rank *p)
{
    void *lists[] = {p->kernels.items,    p->operators.items,   p->launches.items,
                     p->syncs.items,      p->steps.items,       p->requests.items,
                     p->parameters.items, p->annotations.items, p->transfers.items,
                     p->waits.items,      p->calls.items,       p->stream_waits.items};
    for (size_t i = 0; i < TT_LENGTH(lists); i++)
        free(lists[i]);
    json_decref(p->groups);
    json_decref(p->splits);
}
