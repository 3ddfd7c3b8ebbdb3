#include "sim/model/split.h"

#include <stdint.h>

const char *const tt_precision_names[] = {"bf16", "fp16", "fp8"};
const char *const tt_recompute_names[] = {"none", "selective", "full"};

#define refuse(error, ...) tt_fail(error, TUTTI_ERR_ARGUMENT, __VA_ARGS__)

static tutti_dtype type_of(tt_precision precision)
{
    static const tutti_dtype types[] = {TUTTI_BFLOAT16, TUTTI_FLOAT16, TUTTI_FLOAT8_E4M3};
    return types[precision];
}

double tt_training_peak(const tt_training *t, bool wide)
{
    return t->device.flops[type_of(wide && t->precision == TT_FP8 ? TT_BF16 : t->precision)];
}

tutti_status tt_training_check_device(const tt_training *t, tt_error *error)
{
    if (tt_training_peak(t, false) > 0 && tt_training_peak(t, true) > 0)
        return TUTTI_OK;
    tt_precision absent = tt_training_peak(t, false) > 0 ? TT_BF16 : t->precision;
    const char *type = tt_dtypes[type_of(absent)].name, *other = "";
    if (t->device.flops[TUTTI_FLOAT16] > 0)
        other = "use --precision fp16, or ";
    if (t->device.flops[TUTTI_BFLOAT16] > 0)
        other = "use --precision bf16, or ";
    return refuse(error,
                  "--precision %s: the topology gives %s no flops for %s; %sadd "
                  "--set 'node.devices.*.flops.%s=300TFLOP/s'",
                  tt_precision_names[t->precision], t->device.name, type, other, type);
}

/* The number nearest to `asked` that divides either of the two. */
static int nearest_divisor(int asked, int whole, int other)
{
    int best = 1;
    for (int d = 2; d <= TT_MAX(whole, other); d++)
        if ((whole % d == 0 || other % d == 0) && abs(d - asked) < abs(best - asked))
            best = d;
    return best;
}

static tutti_status divides(const char *flag, int part, int whole, const char *what,
                            tt_error *error)
{
    if (whole % part == 0)
        return TUTTI_OK;
    return refuse(error, "%s %d does not divide the %d %s; the nearest that does is %d", flag, part,
                  whole, what, nearest_divisor(part, whole, whole));
}

/* If the layers alone do not divide, the embedding and the output layer count as one each. */
static tutti_status check_layers(const tt_training *t, tt_error *error)
{
    int layers = t->model.layers, pp = t->split.pp, vp = t->split.vp;
    if (layers % pp != 0 && (layers + 2) % pp != 0)
        return refuse(error,
                      "--pp %d does not divide the %d layers, nor the %d with the embedding "
                      "and the output; the nearest that does is %d",
                      pp, layers, layers + 2, nearest_divisor(pp, layers, layers + 2));
    if (vp > 1 && pp == 1)
        return refuse(error, "--vp %d interleaves a pipeline, so it needs --pp 2 or more", vp);
    int plain = layers % pp == 0 ? layers / pp : 1;
    int padded = (layers + 2) % pp == 0 ? (layers + 2) / pp : 1;
    if (plain % vp == 0 || padded % vp == 0)
        return TUTTI_OK;
    return refuse(error,
                  "--vp %d does not divide the %d layers of a stage; the nearest that does is %d",
                  vp, layers % pp == 0 ? plain : padded, nearest_divisor(vp, plain, padded));
}

static tutti_status check_ranks(const tt_training *t, tt_error *error)
{
    const tt_split *s = &t->split;
    double least = (double)s->tp * s->pp * s->cp;
    if (least > t->nranks)
        return refuse(error,
                      "--tp %d x --pp %d x --cp %d needs %.0f ranks, and there are only %d "
                      "devices; raise --nodes",
                      s->tp, s->pp, s->cp, least, t->nranks);
    TT_TRY(divides("--tp", s->tp, t->nranks, "ranks", error));
    TT_TRY(divides("--pp", s->pp, t->nranks / s->tp, "ranks that --tp leaves", error));
    TT_TRY(divides("--cp", s->cp, tt_replicas(t), "ranks that --tp and --pp leave", error));
    TT_TRY(divides("--ep", s->ep, tt_replicas(t), "ranks that --tp and --pp leave", error));
    TT_TRY(divides("--fsdp", s->fsdp, tt_replicas(t), "ranks that --tp and --pp leave", error));
    return s->fsdp > 1 ? divides("--ep", s->ep, s->fsdp, "ranks of --fsdp", error) : TUTTI_OK;
}

static tutti_status check_batch(const tt_training *t, tt_error *error)
{
    const tt_split *s = &t->split;
    int64_t unit = (int64_t)tt_data_degree(t) * s->micro_batch * (s->vp > 1 ? s->pp : 1);
    if (t->batch % unit == 0)
        return TUTTI_OK;
    return refuse(error,
                  "--batch %d is not a multiple of %lld (%d data-parallel ranks x "
                  "--micro-batch %d%s); the nearest multiple is %lld",
                  t->batch, (long long)unit, tt_data_degree(t), s->micro_batch,
                  s->vp > 1 ? " x the stages, which --vp needs" : "",
                  (long long)(TT_MAX((t->batch + unit / 2) / unit, 1) * unit));
}

tutti_status tt_training_check_split(const tt_training *t, tt_error *error)
{
    const tt_model *m = &t->model;
    const tt_split *s = &t->split;
    const char *heads = m->kv_heads == m->heads ? "attention heads" : "key and value heads";
    TT_TRY(divides("--tp", s->tp, m->kv_heads, heads, error));
    TT_TRY(check_layers(t, error));
    TT_TRY(divides("--cp", s->cp, t->seq, "tokens of a sequence", error));
    if (s->ep > 1 && m->experts == 0)
        return refuse(error, "--ep %d: the model has no experts, so only 1 will do", s->ep);
    TT_TRY(divides("--ep", s->ep, m->experts, "experts", error));
    TT_TRY(check_ranks(t, error));
    return check_batch(t, error);
}

tt_chunk tt_chunk_of(const tt_training *t, int index)
{
    int layers = t->model.layers, chunks = t->split.pp * t->split.vp;
    int padding = layers % chunks == 0 ? 0 : 1, each = (layers + 2 * padding) / chunks;
    return (tt_chunk){index == 0 ? -1 : index * each - padding,
                      index == chunks - 1 ? layers : (index + 1) * each - padding - 1};
}

tt_block_kind tt_kind_of_block(const tt_model *model, int number)
{
    if (number < 0)
        return TT_EMBEDDING;
    if (number == model->layers)
        return TT_OUTPUT_LAYER;
    return tt_layer_has_experts(model, number) ? TT_EXPERT_LAYER : TT_DENSE_LAYER;
}

void tt_count_blocks(const tt_training *t, int stage, int counts[TT_BLOCK_KINDS])
{
    for (int kind = 0; kind < TT_BLOCK_KINDS; kind++)
        counts[kind] = 0;
    for (int round = 0; round < t->split.vp; round++) {
        tt_chunk chunk = tt_chunk_of(t, round * t->split.pp + stage);
        for (int number = chunk.first; number <= chunk.last; number++)
            counts[tt_kind_of_block(&t->model, number)]++;
    }
}
