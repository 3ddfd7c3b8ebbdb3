#include "cli/sim/question.h"

#include "common/args.h"
#include "common/report.h"
#include "load/forced.h"

#include <string.h>

bool tt_force_algorithm(const tt_question *q, const char *name, tt_forced *forced)
{
    if (strcmp(name, "auto") == 0)
        return true;
    if (q->collective && q->call == TT_SEND)
        return strcmp(name, tt_point_to_point.name) == 0 ||
               tt_complain("--algorithm: sendrecv has only %s", tt_point_to_point.name);
    char setting[4200];
    snprintf(setting, sizeof setting, "%s%s%s", q->collective ? q->collective : "",
             q->collective ? ":" : "", name);
    tt_error error;
    return tt_forced_parse(forced, setting, "--algorithm", &error) == TUTTI_OK ||
           tt_complain("%s", error.text);
}

/* From here on the matmul is a workload, under a name that says what it is. */
static bool settle_matmul(tt_question *q, const char *type)
{
    static const char *const types[] = {"float16", "float32", "float64", "bfloat16"};
    static char name[100];
    tt_shape *s = &q->matmul;
    if (q->workload || q->nsizes)
        return tt_complain("--matmul takes the place of --workload and --sizes");
    s->collective = q->collective ? q->call : TT_ALLREDUCE;
    s->dtype = type ? (tutti_dtype)tt_dtype_find(type) : TUTTI_BFLOAT16;
    if (!tt_multiplies(s->dtype))
        return tt_arg_choice("--type", type, types, TT_LENGTH(types), &(int){0});
    if (!tt_fused_name(s->collective))
        return tt_complain(
            "--collective: a matmul fuses with allreduce, reduce_scatter or allgather");
    snprintf(name, sizeof name, "%s of %zux%zux%zu %s", tt_fused_name(s->collective), s->m, s->n,
             s->k, tt_dtypes[s->dtype].name);
    q->workload = name;
    q->collective = NULL;
    return true;
}

static bool settle_expert_type(tt_expert_question *e, const char *type)
{
    const char *names[TT_DTYPES];
    int count = 0, dtype = type ? tt_dtype_find(type) : TUTTI_BFLOAT16;
    e->dtype = (tutti_dtype)dtype;
    if (dtype < TT_DTYPES && (!e->combines || tt_dtype_is_float(e->dtype)))
        return true;
    for (dtype = 0; dtype < TT_DTYPES; dtype++)
        if (!e->combines || tt_dtype_is_float((tutti_dtype)dtype))
            names[count++] = tt_dtypes[dtype].name;
    return tt_arg_choice("--type", type, names, count, &dtype);
}

/* Its one size is that of a row for each of a rank's choices. */
static bool settle_experts(tt_question *q, const char *type)
{
    tt_expert_question *e = &q->experts;
    if (q->nsizes || q->workload)
        return tt_complain("a %s takes --tokens and --hidden, and no --sizes or --workload",
                           q->collective);
    if (q->algorithms.count || q->model.library == TT_NCCL)
        return tt_complain("a %s has one way to run, so it takes no --algorithm or --like",
                           q->collective);
    if (e->combines && e->nscales)
        return tt_complain("--scales: only a dispatch carries them");
    if (e->top_k > TT_MIN(e->nexperts, TT_MAX_TOP_K))
        return tt_complain("--top-k: %zu is more than %zu", e->top_k,
                           TT_MIN(e->nexperts, TT_MAX_TOP_K));
    if (!settle_expert_type(e, type))
        return false;
    if (e->ntokens * e->top_k > TT_SIM_MAX_BYTES / tt_expert_row_bytes(e))
        return tt_complain("--tokens: a rank's rows take more than %zu TiB",
                           TT_SIM_MAX_BYTES >> 40);
    e->skew = TT_MAX(q->skew, 1);
    q->sizes[q->nsizes++] = e->ntokens * e->top_k * tt_expert_row_bytes(e);
    return true;
}

static bool settle_subject(tt_question *q, tt_loose_options loose)
{
    if (loose.expert_flag && !q->routed)
        return tt_complain("%s is for --collective dispatch or combine", loose.expert_flag);
    if (q->matmul.m)
        return settle_matmul(q, loose.type);
    if (q->routed)
        return settle_experts(q, loose.type);
    if (loose.type)
        return tt_complain("--type is for --matmul, dispatch and combine");
    if (q->workload && (q->collective || q->nsizes))
        return tt_complain("--workload takes the place of --collective and --sizes");
    return q->workload || (q->collective && q->nsizes) ||
           tt_complain("%s is missing (try --help)", q->collective ? "--sizes" : "--collective");
}

static bool check_skew(const tt_question *q)
{
    if (q->skew == 0)
        return true;
    if (q->workload || tt_collective_blocks(q->call, 2) == 1)
        return tt_complain("--skew is for alltoall, allgather, reduce_scatter, gather, scatter, "
                           "dispatch and combine");
    if (q->model.library == TT_NCCL && q->call != TT_ALLTOALL && !tt_collectives[q->call].rooted)
        return tt_complain("--skew: NCCL's %s has no per-rank counts", q->collective);
    return true;
}

static bool is_candidate(const tt_question *q, const tt_algorithm *algorithm)
{
    if (q->workload && !q->matmul.m)
        return true;
    return tt_algorithm_serves(algorithm, q->matmul.m ? q->matmul.collective : q->call) &&
           (q->skew == 0 || algorithm->uneven);
}

static bool add_candidates(tt_question *q, const tt_algorithm *const *list)
{
    for (; *list; list++)
        if (is_candidate(q, *list) && !tt_add_word(&q->algorithms, (*list)->name))
            return false;
    return true;
}

static bool settle_algorithms(tt_question *q)
{
    tt_words *names = &q->algorithms;
    for (size_t i = 0; i < names->count; i++)
        q->all_algorithms |= strcmp(names->items[i], "all") == 0;
    if (q->all_algorithms && names->count > 1)
        return tt_complain("--algorithm: all stands alone");
    if (q->all_algorithms || names->count == 0)
        *names = (tt_words){{"auto"}, 1};
    tt_error error;
    tt_plugins plugins;
    if (tt_plugins_load(&plugins, &error) != TUTTI_OK)
        return tt_complain("%s", error.text);
    if (q->all_algorithms &&
        !(add_candidates(q, tt_algorithms) && add_candidates(q, plugins.algorithms)))
        return false;
    for (size_t i = 0; i < names->count; i++)
        if (!tt_force_algorithm(q, names->items[i], &(tt_forced){0}))
            return false;
    return true;
}

static bool check_sweeps(const tt_question *q)
{
    static const char seed[] = "fabric.seed=";
    bool seeded = false;
    for (size_t i = 0; i < q->nsweeps; i++) {
        const char *path = q->sweeps[i].path;
        if (strcmp(path, "nodes") == 0 && q->scene.machine.nnodes)
            return tt_complain("--sweep nodes takes the place of --nodes");
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(path, q->sweeps[earlier].path) == 0)
                return tt_complain("--sweep: '%s' is swept twice", path);
        seeded |= strcmp(path, "fabric.seed") == 0;
    }
    for (size_t i = 0; i < q->scene.machine.nsettings; i++)
        seeded |= strncmp(q->scene.machine.settings[i], seed, strlen(seed)) == 0;
    return !(seeded && q->nseeds) || tt_complain("--seeds takes the place of fabric.seed");
}

bool tt_question_settle(tt_question *q, tt_loose_options loose)
{
    if (q->topologies.count == 0)
        return tt_complain("the topology is missing (try --help)");
    if (!settle_subject(q, loose))
        return false;
    if (q->json && q->csv)
        return tt_complain("choose one of --json and --csv");
    q->nsizes += q->workload != NULL;
    return check_skew(q) && check_sweeps(q) && settle_algorithms(q);
}
