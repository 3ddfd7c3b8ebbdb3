#pragma once

#include "call/operation.h"

/* As tt_operation_prepare, for a fused matmul. */
tutti_status tt_matmul_prepare(tt_operation *operation, tutti_comm *comm,
                               const tt_fused_arguments *arguments, tt_error *error);
