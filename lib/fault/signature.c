#include "fault/signature.h"

#include "base/element.h"

#include <inttypes.h>

/* A fused call's shape goes in the count of its signature, and two flags in the root. */
enum { N_BITS = 20, K_BITS = 20, M_BITS = 64 - N_BITS - K_BITS };
enum { HASHED = 1, BY_COLUMNS = 2 };

tt_signature tt_fused_signature(const tt_shape *s, bool by_columns)
{
    bool fits = !(s->m >> M_BITS | s->n >> N_BITS | s->k >> K_BITS);
    uint64_t count = (s->m << N_BITS | s->n) << K_BITS | s->k;
    if (!fits) {
        count = tt_hash(tt_hash(TT_HASH_SEED, &s->m, sizeof s->m), &s->n, sizeof s->n);
        count = tt_hash(count, &s->k, sizeof s->k);
    }
    return tt_signature_make(s->collective, count, s->dtype, TT_FUSED,
                             (fits ? 0 : HASHED) | (by_columns ? BY_COLUMNS : 0));
}

static tt_call_text describe_fused(tt_signature signature, tt_collective collective,
                                   tutti_dtype dtype, unsigned root)
{
    if (!tt_fused_name(collective))
        return (tt_call_text){"an unknown call"};
    tt_call_text out = {""};
    uint64_t count = signature.count;
    tt_append(out.text, sizeof out.text, "call %" PRIu32 ", %s(", tt_signature_number(signature),
              tt_fused_name(collective));
    if (root & HASHED)
        tt_append(out.text, sizeof out.text, "a shape with hash %016" PRIx64, count);
    else
        tt_append(out.text, sizeof out.text, "m %" PRIu64 ", n %" PRIu64 ", k %" PRIu64,
                  count >> (N_BITS + K_BITS), (count >> K_BITS) % (1U << N_BITS),
                  count % (1U << K_BITS));
    tt_append(out.text, sizeof out.text, ", %s%s)", tt_dtypes[dtype].name,
              root & BY_COLUMNS ? ", a transposed" : "");
    return out;
}

const char *const tt_access_names[TT_ACCESS_KINDS] = {"put", "get", "signal", "wait_signal"};

static tt_call_text describe_access(uint64_t count, tutti_dtype dtype, unsigned kind)
{
    tt_call_text out = {""};
    tt_append(out.text, sizeof out.text, "%s",
              kind < TT_ACCESS_KINDS ? tt_access_names[kind] : "an unknown call");
    if ((kind == TT_PUTS || kind == TT_GETS) && count != TT_NO_COUNT)
        tt_append(out.text, sizeof out.text, "(count %" PRIu64 ", %s)", count,
                  tt_dtypes[dtype].name);
    else if (kind == TT_AWAITS_SIGNALS)
        tt_append(out.text, sizeof out.text, "(count %" PRIu64 ")", count);
    return out;
}

/* The count of its allgather is that of the scales, and of an exchange the bytes for one pair. */
static tt_call_text describe_routed(tt_signature signature, tt_collective collective,
                                    tutti_dtype dtype, unsigned root)
{
    tt_call_text out = {""};
    tt_append(out.text, sizeof out.text, "call %" PRIu32 ", %s(%s, experts object %u",
              tt_signature_number(signature), root & 1 ? "combine" : "dispatch",
              tt_dtypes[dtype].name, root >> 1);
    if (collective == TT_ALLGATHER && signature.count > 0)
        tt_append(out.text, sizeof out.text, ", nscales %" PRIu64, signature.count);
    else if (collective != TT_ALLGATHER && signature.count != TT_NO_COUNT)
        tt_append(out.text, sizeof out.text, ", a routing with %" PRIu64 " bytes for this pair",
                  signature.count);
    tt_append(out.text, sizeof out.text, ")");
    return out;
}

tt_call_text tt_signature_describe(tt_signature signature, bool receiving)
{
    unsigned collective = signature.call & 0x3f, dtype = signature.call >> 8 & 0xf;
    unsigned op = signature.call >> 12 & 0xf, root = signature.call >> 16 & 0xffff;
    if (collective >= TT_COLLECTIVES || dtype >= TT_DTYPES || op > TT_ROUTED)
        return (tt_call_text){"an unknown call"};
    if (op == TT_FUSED)
        return describe_fused(signature, collective, dtype, root);
    if (op == TT_ONE_SIDED)
        return describe_access(signature.count, dtype, root);
    if (op == TT_ROUTED)
        return describe_routed(signature, collective, dtype, root);
    bool paired = collective == TT_SEND;
    const tt_collective_info *info = &tt_collectives[paired && receiving ? TT_RECV : collective];
    tt_call_text out = {""};
    if (op == TT_TAGGED) {
        tt_append(out.text, sizeof out.text, "i%s(count %" PRIu64 ", %s, tag %d)", info->name,
                  signature.count, tt_dtypes[dtype].name, (int)tt_signature_number(signature));
        return out;
    }
    if (!paired)
        tt_append(out.text, sizeof out.text, "call %" PRIu32 ", ", tt_signature_number(signature));
    bool uneven = signature.call & TT_SIGNED_UNEVEN;
    tt_append(out.text, sizeof out.text, "%s%s", info->name, uneven ? "v" : "");
    if (collective == TT_BARRIER)
        return out;
    tt_append(out.text, sizeof out.text, "(");
    if (signature.call & TT_SIGNED_TOTAL)
        tt_append(
            out.text, sizeof out.text, "counts with total %" PRIu64 " and hash %05" PRIx64 ", ",
            signature.count % (UINT64_C(1) << TT_TOTAL_BITS), signature.count >> TT_TOTAL_BITS);
    else if (signature.count != TT_NO_COUNT)
        tt_append(out.text, sizeof out.text, "count %" PRIu64 "%s, ", signature.count,
                  uneven ? " for this pair" : "");
    tt_append(out.text, sizeof out.text, "%s", tt_dtypes[dtype].name);
    if (info->reduces)
        tt_append(out.text, sizeof out.text, ", %s", op == TT_MULSUM ? "mulsum" : tt_op_names[op]);
    if (info->rooted && !paired)
        tt_append(out.text, sizeof out.text, ", root %u", root);
    tt_append(out.text, sizeof out.text, ")");
    return out;
}
