/* Collectives, sends, receives and their operators. */
#include "layer.h"

_Static_assert((int)ncclFloat8e5m2 == TUTTI_FLOAT8_E5M2 && (int)ncclAvg == TUTTI_AVG,
               "Tutti numbers its types and operators as NCCL does");

/* Sets the program's own operators apart from the built-in ones that only Tutti has. */
enum { OWN_OPERATOR = 1 << 30 };

/* A call's arguments, as Tutti takes them. */
typedef struct call {
    tutti_comm *comm;
    size_t count;
    tutti_dtype dtype;
    tutti_op op;
    void *stream;
} call;

static ncclResult_t check_type(ncclDataType_t type)
{
    if ((unsigned)type < ncclNumTypes)
        return ncclSuccess;
    return tt_nccl_fail(ncclInvalidArgument, "unknown data type %d", (int)type);
}

static bool is_own(ncclRedOp_t op)
{
    return (int)op > OWN_OPERATOR + TUTTI_BXOR;
}

static ncclResult_t enter(ncclComm_t comm)
{
    TT_NCCL_TRY(tt_nccl_comm_check(comm));
    pthread_mutex_lock(&comm->lock);
    if (comm->has_stale_registrations)
        tt_nccl_drop_stale_registrations(comm);
    return ncclSuccess;
}

static ncclResult_t leave(ncclComm_t comm, tutti_status status)
{
    pthread_mutex_unlock(&comm->lock);
    return tt_nccl_translate(status);
}

/* On the host there are no CUDA streams, and a call is over when it returns. */
static ncclResult_t begin_reduction(call *c, size_t count, ncclDataType_t type, ncclRedOp_t op,
                                    ncclComm_t comm, cudaStream_t stream)
{
    TT_NCCL_TRY(check_type(type));
    if ((unsigned)op >= ncclNumOps && !is_own(op))
        return tt_nccl_fail(ncclInvalidArgument, "unknown operator %d", (int)op);
    TT_NCCL_TRY(enter(comm));
    if (comm->shrunk)
        comm->shrunk = false;
    *c = (call){comm->tutti, count, (tutti_dtype)type, (tutti_op)(op & ~OWN_OPERATOR),
                comm->device.is_host ? NULL : stream};
    tt_nccl_join_group();
    return ncclSuccess;
}

/* NCCL moves bytes, so programs get away with types that differ and addresses out of line. */
static ncclResult_t begin_copy(call *c, size_t count, ncclDataType_t type, ncclComm_t comm,
                               cudaStream_t stream)
{
    static const unsigned char sizes[ncclNumTypes] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    TT_NCCL_TRY(check_type(type));
    if (count > SIZE_MAX / 8)
        return tt_nccl_fail(ncclInvalidArgument, "count %zu overflows the size of a buffer", count);
    return begin_reduction(c, count * sizes[type], ncclUint8, ncclSum, comm, stream);
}

/* The body of a call. `in_tutti` takes its arguments from `c`. */
#define FORWARD(begin, in_tutti)                                                                   \
    call c;                                                                                        \
    ncclResult_t result = (begin);                                                                 \
    return tt_nccl_conclude(result == ncclSuccess ? leave(comm, in_tutti) : result)
#define REDUCE(in_tutti) FORWARD(begin_reduction(&c, count, type, op, comm, stream), in_tutti)
#define COPY(in_tutti) FORWARD(begin_copy(&c, count, type, comm, stream), in_tutti)

TT_NCCL(ncclAllReduce, const void *send, void *recv, size_t count, ncclDataType_t type,
        ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    REDUCE(tutti_allreduce(send, recv, c.count, c.dtype, c.op, c.comm, c.stream));
}

TT_NCCL(ncclReduce, const void *send, void *recv, size_t count, ncclDataType_t type, ncclRedOp_t op,
        int root, ncclComm_t comm, cudaStream_t stream)
{
    REDUCE(tutti_reduce(send, recv, c.count, c.dtype, c.op, root, c.comm, c.stream));
}

TT_NCCL(ncclReduceScatter, const void *send, void *recv, size_t count, ncclDataType_t type,
        ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    REDUCE(tutti_reduce_scatter(send, recv, c.count, c.dtype, c.op, c.comm, c.stream));
}

TT_NCCL(ncclBroadcast, const void *send, void *recv, size_t count, ncclDataType_t type, int root,
        ncclComm_t comm, cudaStream_t stream)
{
    COPY(tutti_broadcast(send, recv, c.count, c.dtype, root, c.comm, c.stream));
}

TT_NCCL(ncclBcast, void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
        cudaStream_t stream)
{
    COPY(tutti_broadcast(buffer, buffer, c.count, c.dtype, root, c.comm, c.stream));
}

TT_NCCL(ncclAllGather, const void *send, void *recv, size_t count, ncclDataType_t type,
        ncclComm_t comm, cudaStream_t stream)
{
    COPY(tutti_allgather(send, recv, c.count, c.dtype, c.comm, c.stream));
}

TT_NCCL(ncclAlltoAll, const void *send, void *recv, size_t count, ncclDataType_t type,
        ncclComm_t comm, cudaStream_t stream)
{
    COPY(tutti_alltoall(send, recv, c.count, c.dtype, c.comm, c.stream));
}

TT_NCCL(ncclGather, const void *send, void *recv, size_t count, ncclDataType_t type, int root,
        ncclComm_t comm, cudaStream_t stream)
{
    COPY(tutti_gather(send, recv, c.count, c.dtype, root, c.comm, c.stream));
}

TT_NCCL(ncclScatter, const void *send, void *recv, size_t count, ncclDataType_t type, int root,
        ncclComm_t comm, cudaStream_t stream)
{
    COPY(tutti_scatter(send, recv, c.count, c.dtype, root, c.comm, c.stream));
}

TT_NCCL(ncclSend, const void *send, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
        cudaStream_t stream)
{
    COPY(tutti_send(send, c.count, c.dtype, peer, c.comm, c.stream));
}

TT_NCCL(ncclRecv, void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
        cudaStream_t stream)
{
    COPY(tutti_recv(recv, c.count, c.dtype, peer, c.comm, c.stream));
}

static ncclResult_t create_operator(ncclRedOp_t *op, const void *scalar, ncclDataType_t type,
                                    ncclScalarResidence_t residence, ncclComm_t comm)
{
    TT_NCCL_NEED(op);
    TT_NCCL_TRY(check_type(type));
    if (residence != ncclScalarDevice && residence != ncclScalarHostImmediate)
        return tt_nccl_fail(ncclInvalidArgument, "unknown residence %d", (int)residence);
    TT_NCCL_TRY(enter(comm));
    tutti_op made;
    tutti_status status =
        residence == ncclScalarDevice
            ? tutti_op_create_premul_sum_at(&made, scalar, (tutti_dtype)type, comm->tutti)
            : tutti_op_create_premul_sum(&made, scalar, (tutti_dtype)type, comm->tutti);
    if (status == TUTTI_OK)
        *op = (ncclRedOp_t)(made | OWN_OPERATOR);
    return leave(comm, status);
}

TT_NCCL(ncclRedOpCreatePreMulSum, ncclRedOp_t *op, void *scalar, ncclDataType_t type,
        ncclScalarResidence_t residence, ncclComm_t comm)
{
    return tt_nccl_conclude(create_operator(op, scalar, type, residence, comm));
}

/* It may follow ncclCommFinalize, or a failure. */
static ncclResult_t destroy_operator(ncclRedOp_t op, ncclComm_t comm)
{
    TT_NCCL_NEED(comm);
    if (!is_own(op))
        return tt_nccl_fail(ncclInvalidArgument, "operator %d is not from ncclRedOpCreatePreMulSum",
                            (int)op);
    pthread_mutex_lock(&comm->lock);
    return leave(comm, tutti_op_destroy((tutti_op)(op & ~OWN_OPERATOR), comm->tutti));
}

TT_NCCL(ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm)
{
    return tt_nccl_conclude(destroy_operator(op, comm));
}

/* ---- One-sided calls ---- */

static ncclResult_t check_signal(int index, int context, unsigned flags)
{
    if (index == 0 && context == 0 && flags == 0)
        return ncclSuccess;
    return tt_nccl_fail(ncclInvalidArgument, "sigIdx, ctx and flags must be 0, not %d, %d and %u",
                        index, context, flags);
}

static ncclResult_t put(const void *send, size_t count, ncclDataType_t type, int peer,
                        ncclWindow_t handle, size_t offset, ncclComm_t comm, cudaStream_t stream)
{
    tutti_window *window;
    call c;
    TT_NCCL_TRY(tt_nccl_comm_check(comm));
    TT_NCCL_TRY(tt_nccl_find_window(comm, handle, &window));
    TT_NCCL_TRY(begin_copy(&c, count, type, comm, stream));
    return leave(comm, tutti_put(send, c.count, c.dtype, peer, window, offset, c.comm, c.stream));
}

static ncclResult_t signal_peer(int peer, ncclComm_t comm, cudaStream_t stream)
{
    call c;
    TT_NCCL_TRY(begin_copy(&c, 0, ncclUint8, comm, stream));
    return leave(comm, tutti_signal(peer, c.comm, c.stream));
}

TT_NCCL_EXPORT(ncclResult_t, ncclPutSignal, const void *send, size_t count, ncclDataType_t type,
               int peer, ncclWindow_t window, size_t offset, int index, int context, unsigned flags,
               ncclComm_t comm, cudaStream_t stream)
{
    tt_nccl_group_start();
    ncclResult_t result = check_signal(index, context, flags);
    if (result == ncclSuccess)
        result = put(send, count, type, peer, window, offset, comm, stream);
    if (result == ncclSuccess)
        result = signal_peer(peer, comm, stream);
    return tt_nccl_report(tt_nccl_end_own_group(result));
}

TT_NCCL_EXPORT(ncclResult_t, ncclSignal, int peer, int index, int context, unsigned flags,
               ncclComm_t comm, cudaStream_t stream)
{
    ncclResult_t result = check_signal(index, context, flags);
    return tt_nccl_conclude(result == ncclSuccess ? signal_peer(peer, comm, stream) : result);
}

static ncclResult_t wait_for(int count, const ncclWaitSignalDesc_t *signals, ncclComm_t comm,
                             cudaStream_t stream)
{
    if (count < 1)
        return tt_nccl_fail(ncclInvalidArgument, "nDesc is %d, but must be at least 1", count);
    TT_NCCL_NEED(signals);
    for (const ncclWaitSignalDesc_t *s = signals; s < signals + count; s++) {
        call c;
        TT_NCCL_TRY(check_signal(s->sigIdx, s->ctx, 0));
        if (s->opCnt < 1)
            return tt_nccl_fail(ncclInvalidArgument, "opCnt is %d, but must be at least 1",
                                s->opCnt);
        TT_NCCL_TRY(begin_copy(&c, (size_t)s->opCnt, ncclUint8, comm, stream));
        TT_NCCL_TRY(leave(comm, tutti_wait_signal(s->peer, c.count, c.comm, c.stream)));
    }
    return ncclSuccess;
}

TT_NCCL_EXPORT(ncclResult_t, ncclWaitSignal, int count, ncclWaitSignalDesc_t *signals,
               ncclComm_t comm, cudaStream_t stream)
{
    tt_nccl_group_start();
    return tt_nccl_report(tt_nccl_end_own_group(wait_for(count, signals, comm, stream)));
}
