/* A path is the fold kernels compiled for one instruction set. All paths give the same bits. */
#pragma once

#include "base/element.h"
#include "ports/device.h"

/* Returns TT_TICKET_DONE, so that the device can end with a jump to it. */
typedef tt_ticket tt_host_kernel(const tt_fold *fold);

typedef struct tt_host_kernels {
    tt_host_kernel *copy;
    tt_host_kernel *fold[TT_DTYPES][TT_WEIGHTED + 1];
} tt_host_kernels;

typedef struct tt_host_path {
    const char *name, *description;
    bool (*usable)(void);
    const tt_host_kernels *kernels;
} tt_host_path;

extern const tt_host_kernels tt_host_avx512, tt_host_avx2, tt_host_portable;

/* Fastest first. The last one runs on any CPU. */
extern const tt_host_path tt_host_paths[];
extern const size_t tt_host_npaths;

/* Opens the host device on a path that the caller knows to be usable. */
tutti_status tt_host_open_path(const tt_host_path *path, tt_device **device, tt_error *error);
