/* Memory that peers can map: whole pages, from a few sparse regions that only grow in number. Any
 * thread may use it. Sizes are rounded up to a class, which costs address space and no memory. */
#pragma once

#include "ports/device.h"

#include <pthread.h>

typedef struct tt_block_place {
    const tt_region *region;
    size_t offset;
} tt_block_place;

enum { TT_HEAP_CLASSES = 160 };

typedef struct tt_heap {
    tt_device *host;
    pthread_mutex_t lock;
    tt_region regions[TT_MAX_REGIONS];
    unsigned nregions;
    tt_block_place fresh; /* where the part starts that no block has had */
    TT_VECTOR(tt_block_place) free[TT_HEAP_CLASSES];
} tt_heap;

/* Makes the first region. The heap starts zeroed, and can be closed whatever this returns. */
tutti_status tt_heap_open(tt_heap *heap, tt_device *host, tt_error *error);
void tt_heap_close(tt_heap *heap);

/* Fills in the block's handle. Without `commit` its pages come as they are touched. */
tutti_status tt_heap_alloc(tt_heap *heap, size_t bytes, bool commit, tt_memory *block,
                           tt_error *error);
void tt_heap_free(tt_heap *heap, const tt_memory *block);
