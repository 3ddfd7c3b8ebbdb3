/* A fused call's shape goes in the count of its signature, and two flags in the root. */
#include "fused/fused.h"

#include <inttypes.h>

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

tt_call_text tt_fused_describe(tt_signature signature, tt_collective collective, tutti_dtype dtype,
                               unsigned root)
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
