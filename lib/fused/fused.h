/* A matmul and a collective as one operation. It is a row of panels, each of which the device makes
 * ready, the call's one plan moves, and the device then takes up. */
#pragma once

#include "call/operation.h"
#include "fault/signature.h"
#include "fused/product.h"

typedef struct tt_fused_arguments {
    tt_shape shape;
    const void *a, *b, *bias;
    void *c;
    unsigned flags;
} tt_fused_arguments;

typedef struct tt_fused {
    tt_fused_arguments given;
    tt_panels panels;
    size_t chunk_limit;
    size_t nslots; /* 0 if the panels lie in c itself */
} tt_fused;

/* As tt_operation_prepare. */
tutti_status tt_fused_prepare(tt_operation *operation, tutti_comm *comm,
                              const tt_fused_arguments *arguments, tt_error *error);

/* `by_columns` says that peers get `a` transposed. */
tt_signature tt_fused_signature(const tt_shape *shape, bool by_columns);

/* Finds the memory that the call needs, on the thread that will run it. */
tutti_status tt_fused_equip(tutti_comm *comm, const tt_fused *fused, tt_error *error);

/* The collective of a panel, or with TT_HANDSHAKE the empty one. It has no scratch yet. */
#define TT_HANDSHAKE SIZE_MAX
void tt_fused_call(const tt_operation *operation, size_t panel, tt_call *call);

/* The device's work goes in steps. Step s takes up the panel that has moved through its slot, if
 * any has, and then makes panel s ready there. */
size_t tt_fused_steps(const tt_fused *fused);
/* How many steps may be taken before any panel has moved. Each that moves allows one more. */
static inline size_t tt_fused_lead(const tt_fused *fused)
{
    return fused->nslots ? fused->nslots : fused->panels.count;
}
tutti_status tt_fused_step(tutti_comm *comm, const tt_fused *fused, size_t step, void *stream,
                           tt_error *error);
