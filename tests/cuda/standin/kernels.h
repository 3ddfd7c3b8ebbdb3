/* The kernels, and the copies of them in which CMakeLists.txt plants a bug. */
#pragma once

#include "standin.h"

#include "planted_list.h"

#define DECLARE(name) extern const struct CUfunc_st name##_kernels[TT_CUDA_KINDS];
EACH_KERNEL(DECLARE)

extern const struct CUfunc_st copy_kernel, routing_kernel;
