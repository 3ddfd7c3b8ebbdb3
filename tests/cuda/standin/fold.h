#pragma once

#include "gpu.h"

void tt_fold_job(tt_cuda_kind kind, const tt_cuda_shared *shared, const tt_cuda_job *job,
                 uint32_t *dealt);
void tt_move_rows(const tt_cuda_shared *shared, const tt_cuda_job *job, uint32_t *dealt);
