#include "memory/heap.h"

#include "ports/platform.h"

#define HUGE_PAGE (2 * TT_MIB)
/* Every peer on the host maps the first region, and the others only when it must read them. */
#define FIRST_REGION (8 * TT_MIB)
#define LATER_REGION (32 * TT_MIB)
#define LARGEST_BLOCK ((size_t)1 << 46)

/* There are four classes to a power of two. */
static size_t round_to_class(size_t bytes, unsigned *size_class)
{
    size_t pages = tt_divide_up(bytes, tt_page_bytes());
    unsigned shift = TT_MAX(tt_log2_up(pages), 3) - 3;
    size_t steps = tt_divide_up(pages, (size_t)1 << shift);
    *size_class = 4 * shift + (unsigned)steps;
    tt_assert(*size_class < TT_HEAP_CLASSES);
    return (steps << shift) * tt_page_bytes();
}

/* Takes over the region, also when it fails. */
static tutti_status add_region(tt_heap *heap, tt_region region, tt_block_place *start,
                               tt_error *error)
{
    if (heap->nregions == TT_MAX_REGIONS) {
        heap->host->ops->unmap(heap->host, &region);
        return tt_fail_memory(error);
    }
    region.number = heap->nregions++;
    heap->regions[region.number] = region;
    *start = (tt_block_place){&heap->regions[region.number], 0};
    return TUTTI_OK;
}

static tutti_status grow(tt_heap *heap, size_t bytes, tt_error *error)
{
    tt_region region;
    TT_TRY(heap->host->ops->map(heap->host, bytes, &region, error));
    return add_region(heap, region, &heap->fresh, error);
}

tutti_status tt_heap_open(tt_heap *heap, tt_device *host, tt_error *error)
{
    heap->host = host;
    pthread_mutex_init(&heap->lock, NULL);
    return grow(heap, FIRST_REGION, error);
}

void tt_heap_close(tt_heap *heap)
{
    for (unsigned i = 0; i < heap->nregions; i++)
        heap->host->ops->unmap(heap->host, &heap->regions[i]);
    for (size_t size_class = 0; size_class < TT_HEAP_CLASSES; size_class++)
        free(heap->free[size_class].items);
}

/* Leaves the region NULL for a block that is to have one of its own. */
static tutti_status find_place(tt_heap *heap, size_t bytes, tt_block_place *place, tt_error *error)
{
    unsigned size_class;
    bytes = round_to_class(bytes, &size_class);
    if (heap->free[size_class].count > 0) {
        *place = heap->free[size_class].items[--heap->free[size_class].count];
        return TUTTI_OK;
    }
    size_t offset = tt_align_up(heap->fresh.offset, bytes >= HUGE_PAGE ? HUGE_PAGE : 1);
    if (offset + bytes > heap->fresh.region->bytes) {
        size_t usual = LATER_REGION << TT_MIN(heap->nregions, 11);
        if (bytes > usual)
            return TUTTI_OK;
        TT_TRY(grow(heap, usual, error));
        offset = 0;
    }
    *place = (tt_block_place){heap->fresh.region, offset};
    heap->fresh.offset = offset + bytes;
    return TUTTI_OK;
}

/* It is committed before it joins the heap, so that an absurd size leaves nothing behind. */
static tutti_status map_alone(tt_heap *heap, size_t bytes, tt_block_place *place, tt_error *error)
{
    tt_device *host = heap->host;
    tt_region region;
    TT_TRY(host->ops->map(host, round_to_class(bytes, &(unsigned){0}), &region, error));
    tutti_status status = host->ops->commit(host, &region, 0, bytes, error);
    if (status != TUTTI_OK) {
        host->ops->unmap(host, &region);
        return status;
    }
    pthread_mutex_lock(&heap->lock);
    status = add_region(heap, region, place, error);
    pthread_mutex_unlock(&heap->lock);
    return status;
}

tutti_status tt_heap_alloc(tt_heap *heap, size_t bytes, bool commit, tt_memory *block,
                           tt_error *error)
{
    if (bytes > LARGEST_BLOCK)
        return tt_fail(error, TUTTI_ERR_SYSTEM, "out of memory: %zu bytes is too much", bytes);
    bytes = tt_align_up(bytes, tt_page_bytes());
    tt_block_place place = {0};
    pthread_mutex_lock(&heap->lock);
    tutti_status status = find_place(heap, bytes, &place, error);
    pthread_mutex_unlock(&heap->lock);
    TT_TRY(status);
    if (!place.region) {
        TT_TRY(map_alone(heap, bytes, &place, error));
        commit = false;
    }
    *block = (tt_memory){place.region->base + place.offset,
                         bytes,
                         heap->host,
                         TT_FOR_PROCESSES,
                         .region = place.region,
                         .offset = place.offset};
    if (commit)
        status = heap->host->ops->commit(heap->host, place.region, place.offset, bytes, error);
    if (status != TUTTI_OK)
        tt_heap_free(heap, block);
    return status;
}

/* A block that finds no room in the list loses only its address space. */
void tt_heap_free(tt_heap *heap, const tt_memory *block)
{
    heap->host->ops->discard(heap->host, block->region, block->offset, block->bytes);
    unsigned size_class;
    round_to_class(block->bytes, &size_class);
    pthread_mutex_lock(&heap->lock);
    (void)TT_PUSH(heap->free[size_class], (tt_block_place){block->region, block->offset});
    pthread_mutex_unlock(&heap->lock);
}
