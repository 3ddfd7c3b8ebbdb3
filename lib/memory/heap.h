/* Memory that peers can map: whole pages, from a few sparse regions that only grow in number. */
#pragma once

#include "base/util.h"
#include "ports/transport.h"

typedef struct tt_heap_block {
    const tt_region *region;
    size_t offset, bytes;
    bool abandoned; /* the user may still have it mapped elsewhere, so it is never discarded */
} tt_heap_block;

/* Zero it and set `device` to start. */
typedef struct tt_heap {
    tt_device *device;
    tt_region regions[TT_MAX_REGIONS - 1]; /* the staging pool is one more */
    size_t nregions;
    TT_VECTOR(tt_heap_block) blocks; /* those in use, by region and offset */
} tt_heap;

/* May add one region. */
tutti_status tt_heap_alloc(tt_heap *heap, size_t bytes, void **memory, tt_error *error);
/* NULL if the heap did not hand this out. Valid until the heap next changes. */
tt_heap_block *tt_heap_find(const tt_heap *heap, const void *memory);
/* False if the heap did not hand this out. */
bool tt_heap_free(tt_heap *heap, const void *memory);
void tt_heap_destroy(tt_heap *heap);
