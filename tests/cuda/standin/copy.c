/* As tutti_copy of kernel.cu. */
#include "gpu.h"
#include "kernels.h"

#include "cuda/kernel/copy.h"

static void run(const tt_cuda_arguments *arguments, void *shared)
{
    (void)shared;
    tt_copy_rows((const tt_cuda_copy *)arguments);
}

const struct CUfunc_st copy_kernel = {NULL, run, 0, sizeof(tt_cuda_copy), 3};
