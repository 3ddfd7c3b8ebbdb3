#include "api/caller.h"
#include "base/element.h"

#include <string.h>

static tutti_status check_address(const void *scalar, size_t bytes, const tutti_comm *comm,
                                  tt_error *error)
{
    tt_error reason;
    if (!tt_comm_is_on_host(comm) && !comm->device->ops->reads_factors)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "the %s device cannot read a scalar in a call",
                       comm->device->ops->name);
    if ((uintptr_t)scalar % bytes != 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "the scalar is not aligned for its type");
    if (tt_comm_check_buffer(comm, scalar, bytes, &reason) != TUTTI_OK)
        return tt_fail(error, reason.status, "the scalar %s", reason.text);
    return TUTTI_OK;
}

static tutti_status create(tutti_op *op, const void *scalar, bool reads_now, tutti_dtype dtype,
                           tutti_comm *comm, tt_error *error)
{
    if (!op || !scalar)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "tutti_op_create_premul_sum: %s is NULL",
                       op ? "scalar" : "op");
    if ((unsigned)dtype >= TT_DTYPES)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "unknown data type %d", (int)dtype);
    if (dtype == TUTTI_BOOL)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "a premultiplied sum has no meaning for type bool");
    if (!reads_now)
        TT_TRY(check_address(scalar, tt_dtype_bytes(dtype), comm, error));
    size_t place = 0;
    while (place < comm->calls->factors.count && comm->calls->factors.items[place].live)
        place++;
    if (place == comm->calls->factors.count && !TT_PUSH(comm->calls->factors, (tt_factor){0}))
        return tt_fail_memory(error);
    comm->calls->factors.items[place] = (tt_factor){.live = true, .dtype = dtype};
    if (reads_now)
        memcpy(comm->calls->factors.items[place].bytes, scalar, tt_dtype_bytes(dtype));
    else
        comm->calls->factors.items[place].address = scalar;
    *op = (tutti_op)(TT_FIRST_FACTOR + place);
    return TUTTI_OK;
}

tutti_status tutti_op_create_premul_sum(tutti_op *op, const void *scalar, tutti_dtype dtype,
                                        tutti_comm *comm)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm, create(op, scalar, true, dtype, comm, &caller->error));
}

tutti_status tutti_op_create_premul_sum_at(tutti_op *op, const void *scalar, tutti_dtype dtype,
                                           tutti_comm *comm)
{
    tt_caller *caller = tt_this_caller();
    TT_TRY(tt_caller_enter(caller, comm));
    return tt_caller_conclude(caller, comm, create(op, scalar, false, dtype, comm, &caller->error));
}

tutti_status tutti_op_destroy(tutti_op op, tutti_comm *comm)
{
    tt_caller *caller = tt_this_caller();
    if (!tt_caller_take(caller, comm))
        return tt_caller_refuse_use(caller, comm);
    tt_factor *factor = tt_comm_factor(comm, op);
    if (factor)
        factor->live = false;
    return tt_caller_conclude(caller, comm,
                              factor ? TUTTI_OK
                                     : tt_fail(&caller->error, TUTTI_ERR_ARGUMENT,
                                               "operator %d was not made on this communicator, or "
                                               "was destroyed",
                                               (int)op));
}
