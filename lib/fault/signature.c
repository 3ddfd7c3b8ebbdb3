#include "fault/signature.h"

#include "base/element.h"

#include <inttypes.h>

tt_call_text tt_signature_describe(tt_signature signature, bool receiving)
{
    unsigned collective = signature.call & 0x3f, dtype = signature.call >> 8 & 0xf;
    unsigned op = signature.call >> 12 & 0xf, root = signature.call >> 16 & 0xffff;
    if (collective >= TT_COLLECTIVES || dtype >= TT_DTYPES || op > TT_FUSED)
        return (tt_call_text){"an unknown call"};
    if (op == TT_FUSED)
        return tt_fused_describe(signature, collective, dtype, root);
    bool paired = collective == TT_SEND;
    const tt_collective_info *info = &tt_collectives[paired && receiving ? TT_RECV : collective];
    tt_call_text out = {""};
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
