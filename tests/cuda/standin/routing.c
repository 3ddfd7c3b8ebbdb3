/* As tutti_route of kernel.cu. */
#include "gpu.h"
#include "kernels.h"

#include "cuda/kernel/routing.h"

static void run(const tt_cuda_arguments *arguments, void *shared)
{
    tt_route((const tt_cuda_routing *)arguments, shared);
}

const struct CUfunc_st routing_kernel = {NULL, run, sizeof(tt_cuda_tally), sizeof(tt_cuda_routing),
                                         4};
