/* What the stand-in driver has seen in this process, for tests that find it with dlsym. */
#pragma once

#include <stdint.h>

typedef struct standin_tallies {
    uint64_t commands;         /* calls that put work in a stream or wait for some */
    uint64_t launches[5];      /* of tutti_small, _sum, _any, _copy and _route */
    uint64_t blocks;           /* of the latest launch of the first three */
    uint64_t fences;           /* of the system's scope */
    uint64_t stored;           /* bytes of data that kernels wrote, flagged ones aside */
    uint64_t device_bytes;     /* that cuMemCreate has given and not got back */
    uint64_t handles;          /* that are open, of other processes' allocations */
    uint64_t freed_while_open; /* allocations that another process still had open */
} standin_tallies;

standin_tallies standin_read_tallies(void);
