#include "api/caller.h"
#include "fused/fused.h"

tutti_status tutti_matmul_allreduce(const void *a, const void *b, const void *bias, void *c,
                                    size_t m, size_t n, size_t k, tutti_dtype dtype, unsigned flags,
                                    tutti_comm *comm, void *stream)
{
    tt_fused_arguments arguments = {{TT_ALLREDUCE, m, n, k, dtype}, a, b, bias, c, flags};
    return tt_submit_fused(comm, &arguments, stream);
}

tutti_status tutti_matmul_reduce_scatter(const void *a, const void *b, const void *bias, void *c,
                                         size_t m, size_t n, size_t k, tutti_dtype dtype,
                                         unsigned flags, tutti_comm *comm, void *stream)
{
    tt_fused_arguments arguments = {{TT_REDUCE_SCATTER, m, n, k, dtype}, a, b, bias, c, flags};
    return tt_submit_fused(comm, &arguments, stream);
}

tutti_status tutti_allgather_matmul(const void *a, const void *b, const void *bias, void *c,
                                    size_t m, size_t n, size_t k, tutti_dtype dtype, unsigned flags,
                                    tutti_comm *comm, void *stream)
{
    tt_fused_arguments arguments = {{TT_ALLGATHER, m, n, k, dtype}, a, b, bias, c, flags};
    return tt_submit_fused(comm, &arguments, stream);
}
