/* The kernels. Their headers are C, so that the tests' stand-in driver can run them too. */
#include "cuda/kernel/gpu.cuh"

#include "cuda/kernel/copy.h"
#include "cuda/kernel/fold.h"
#include "cuda/kernel/routing.h"
#include "cuda/kernel/rows.h"

#include "cuda/kernel/interpreter.h"

#define INTERPRETER(name, kind)                                                                    \
    extern "C" __global__ void __launch_bounds__(TT_BLOCK, 1)                                      \
        name(const __grid_constant__ tt_cuda_arguments arguments)                                  \
    {                                                                                              \
        __shared__ tt_cuda_shared shared;                                                          \
        tt_interpret(kind, &arguments, &shared);                                                   \
    }

INTERPRETER(tutti_small, TT_FOR_SMALL)
INTERPRETER(tutti_sum, TT_FOR_SUMS)
INTERPRETER(tutti_any, TT_FOR_ANY)

extern "C" __global__ void __launch_bounds__(TT_BLOCK)
    tutti_copy(const __grid_constant__ tt_cuda_copy copy)
{
    tt_copy_rows(&copy);
}

extern "C" __global__ void __launch_bounds__(TT_BLOCK)
    tutti_route(const __grid_constant__ tt_cuda_routing routing)
{
    __shared__ tt_cuda_tally tally;
    tt_route(&routing, &tally);
}
