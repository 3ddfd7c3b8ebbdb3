/* Stands between the library and the real driver, to make that look like other devices. */
#pragma once

#include "adapters/opencl.h"
#include "support/trial.h"

#include <criterion/criterion.h>

typedef struct tt_pretence {
    bool discrete; /* a GPU with its own memory */
    bool strict;   /* releasing an object while a user event is not set fails the job */
    bool no_float64, no_subnormals;
    bool full;           /* no memory is found for a buffer */
    bool no_launches;    /* kernels do not launch */
    bool failed_markers; /* as behind a command that failed */
} tt_pretence;

/* Jobs inherit it, and a body may change its own process's between calls. */
extern tt_pretence tt_pretend;

/* How many objects other than events this process has made, less those that it has released. */
extern _Atomic int tt_live_objects;

static inline tt_opencl_session *tt_opencl_of(const tt_rank *rank)
{
    return (tt_opencl_session *)rank->session;
}

static inline void tt_need_opencl(void)
{
    if (!tt_device_is_here("opencl"))
        cr_skip_test(
            "no OpenCL device that compiles for this CPU (Debian package pocl-opencl-icd)");
}

/* A buffer of the rank's device with `count` copies of a value, and the check that it has them. */
void *tt_filled(const tt_rank *rank, size_t count, int32_t value);
void tt_check_filled(const tt_rank *rank, const void *buffer, size_t count, int32_t value);
