#include "memory/heap.h"

#include "ports/platform.h"

#include <string.h>

#define HUGE_PAGE (2 * TT_MIB)
#define FIRST_REGION (64 * TT_MIB)
#define LARGEST_BLOCK ((size_t)1 << 46)

/* First fit. `*place` is where the block goes in the list. */
static bool find_gap(const tt_heap *heap, tt_heap_block *block, size_t *place)
{
    size_t alignment = block->bytes >= HUGE_PAGE ? HUGE_PAGE : 1;
    *place = 0;
    for (const tt_region *region = heap->regions; region < heap->regions + heap->nregions;
         region++) {
        block->region = region;
        for (block->offset = 0;; ++*place) {
            bool last = *place == heap->blocks.count || heap->blocks.items[*place].region != region;
            const tt_heap_block *next = last ? NULL : &heap->blocks.items[*place];
            if (block->offset + block->bytes <= (next ? next->offset : region->bytes))
                return true;
            if (!next)
                break;
            block->offset = tt_align_up(next->offset + next->bytes, alignment);
        }
    }
    return false;
}

tutti_status tt_heap_alloc(tt_heap *heap, size_t bytes, void **memory, tt_error *error)
{
    const tt_device_ops *ops = heap->device->ops;
    if (bytes > LARGEST_BLOCK)
        return tt_fail(error, TUTTI_ERR_SYSTEM, "out of memory: %zu bytes is too much", bytes);
    tt_heap_block block = {.bytes = tt_align_up(bytes, tt_page_bytes())};
    size_t place;
    tt_region added = {0};
    if (!find_gap(heap, &block, &place)) {
        if (heap->nregions == TT_LENGTH(heap->regions))
            return tt_fail_memory(error);
        size_t usual = FIRST_REGION << TT_MIN(heap->nregions, 10);
        TT_TRY(ops->map(heap->device, TT_MAX(usual, block.bytes), &added, error));
        heap->regions[heap->nregions] = added;
        block.region = &heap->regions[heap->nregions];
        block.offset = 0;
    }
    tutti_status status = ops->commit(heap->device, block.region, block.offset, block.bytes, error);
    if (status == TUTTI_OK && !TT_PUSH(heap->blocks, block))
        status = tt_fail_memory(error);
    if (status != TUTTI_OK) {
        ops->discard(heap->device, block.region, block.offset, block.bytes);
        if (added.base)
            ops->unmap(heap->device, &added);
        return status;
    }
    heap->nregions += added.base != NULL;
    tt_heap_block *blocks = heap->blocks.items;
    memmove(blocks + place + 1, blocks + place, (heap->blocks.count - 1 - place) * sizeof block);
    blocks[place] = block;
    *memory = block.region->base + block.offset;
    return TUTTI_OK;
}

tt_heap_block *tt_heap_find(const tt_heap *heap, const void *memory)
{
    for (size_t i = 0; i < heap->blocks.count; i++)
        if (heap->blocks.items[i].region->base + heap->blocks.items[i].offset == memory)
            return &heap->blocks.items[i];
    return NULL;
}

bool tt_heap_free(tt_heap *heap, const void *memory)
{
    tt_heap_block *block = tt_heap_find(heap, memory);
    if (!block)
        return false;
    heap->device->ops->discard(heap->device, block->region, block->offset, block->bytes);
    const tt_heap_block *last = &heap->blocks.items[--heap->blocks.count];
    memmove(block, block + 1, (size_t)(last - block) * sizeof *block);
    return true;
}

void tt_heap_destroy(tt_heap *heap)
{
    /* Peers keep their mappings, which would keep the memory. */
    for (size_t i = 0; i < heap->blocks.count; i++) {
        const tt_heap_block *block = &heap->blocks.items[i];
        if (!block->abandoned)
            heap->device->ops->discard(heap->device, block->region, block->offset, block->bytes);
    }
    for (size_t i = 0; i < heap->nregions; i++)
        heap->device->ops->unmap(heap->device, &heap->regions[i]);
    free(heap->blocks.items);
}
