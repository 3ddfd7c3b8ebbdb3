/* The fold is compiled once, for all kinds and copies of the kernel. */
#include "fold.h"

#define tt_fold_job kernel_fold
#define tt_move_rows kernel_move_rows
#include "cuda/kernel/rows.h"
#undef tt_move_rows
#undef tt_fold_job

void tt_fold_job(tt_cuda_kind kind, const tt_cuda_shared *shared, const tt_cuda_job *job,
                 uint32_t *dealt)
{
    kernel_fold(kind, shared, job, dealt);
}

void tt_move_rows(const tt_cuda_shared *shared, const tt_cuda_job *job, uint32_t *dealt)
{
    kernel_move_rows(shared, job, dealt);
}
