#include "memory/claims.h"

#include <search.h>

typedef struct claim {
    uintptr_t address;
    size_t bytes;
    tt_claim_kind kind;
    tt_device *device;
    tt_memory memory;
} claim;

/* Claims that overlap are equal. */
static int by_range(const void *a, const void *b)
{
    const claim *left = a, *right = b;
    return (left->address >= right->address + right->bytes) -
           (right->address >= left->address + left->bytes);
}

static void end_claim(tt_claims *claims, claim *c, bool with_device_memory)
{
    tt_memory *m = &c->memory;
    tt_registry_remove(claims->registry, m);
    if (m->shared)
        c->device->ops->unshare(c->device, m);
    if (m->region)
        tt_heap_free(&claims->registry->heap, m);
    else if (c->kind == TT_ALLOCATED && m->base && with_device_memory)
        c->device->ops->free(c->device, m->base);
    free(c);
}

/* Returns the claim that is in its place, which may be another, or NULL if memory ran out. */
static const claim *keep(tt_claims *claims, claim *c)
{
    pthread_mutex_lock(&claims->lock);
    claim **entry = tsearch(c, &claims->trees[c->kind], by_range);
    const claim *kept = entry ? *entry : NULL;
    pthread_mutex_unlock(&claims->lock);
    return kept;
}

static void describe_on_device(claim *c)
{
    tt_device *device = c->device;
    void *address = (void *)c->address;
    c->memory = (tt_memory){address, c->bytes, device, .reach = TT_FOR_NOBODY};
    if (device->ops->share)
        device->ops->share(device, &c->memory);
}

static tutti_status allocate(tt_claims *claims, claim *c, tt_memory_kind kind, tt_error *error)
{
    if (!c->device->ops->alloc) {
        TT_TRY(tt_heap_alloc(&claims->registry->heap, c->bytes, true, &c->memory, error));
        c->address = (uintptr_t)c->memory.base;
        c->bytes = c->memory.bytes;
        return TUTTI_OK;
    }
    void *address;
    TT_TRY(c->device->ops->alloc(c->device, c->bytes, kind, &address, error));
    c->address = (uintptr_t)address;
    describe_on_device(c);
    return TUTTI_OK;
}

tutti_status tt_claims_alloc(tt_claims *claims, tt_device *device, size_t bytes,
                             tt_memory_kind kind, void **address, tt_error *error)
{
    claim *c = malloc(sizeof *c);
    if (!c)
        return tt_fail_memory(error);
    *c = (claim){.bytes = bytes, .kind = TT_ALLOCATED, .device = device};
    if (allocate(claims, c, kind, error) != TUTTI_OK) {
        free(c);
        return error->status;
    }
    if (keep(claims, c) != c) {
        end_claim(claims, c, true);
        return tt_fail_memory(error);
    }
    if (c->memory.reach != TT_FOR_NOBODY)
        tt_registry_add(claims->registry, &c->memory);
    *address = c->memory.base;
    return TUTTI_OK;
}

tutti_status tt_claims_register(tt_claims *claims, tt_device *device, void *address, size_t bytes,
                                const char **outcome, tt_error *error)
{
    claim *c = malloc(sizeof *c);
    if (!c)
        return tt_fail_memory(error);
    *c = (claim){(uintptr_t)address, bytes, TT_REGISTERED, .device = device};
    const claim *kept = keep(claims, c);
    if (kept != c) {
        free(c);
        return kept ? tt_fail(error, TUTTI_ERR_ARGUMENT,
                              "tutti_mem_register: %p overlaps the registered buffer at %p",
                              address, (void *)kept->address)
                    : tt_fail_memory(error);
    }
    *outcome = "gains nothing with this device and these transports";
    describe_on_device(c);
    if (c->memory.reach != TT_FOR_NOBODY && tt_registry_add(claims->registry, &c->memory))
        *outcome = "is read where it lies";
    return TUTTI_OK;
}

static claim *find(tt_claims *claims, tt_claim_kind kind, const void *address)
{
    claim **entry = tfind(&(claim){(uintptr_t)address, .bytes = 1}, &claims->trees[kind], by_range);
    return entry && (*entry)->address == (uintptr_t)address ? *entry : NULL;
}

size_t tt_claims_bytes(tt_claims *claims, tt_claim_kind kind, const void *address)
{
    pthread_mutex_lock(&claims->lock);
    const claim *c = find(claims, kind, address);
    size_t bytes = c ? c->bytes : 0;
    pthread_mutex_unlock(&claims->lock);
    return bytes;
}

bool tt_claims_hold(tt_claims *claims, tt_claim_kind kind, const void *address, size_t bytes)
{
    pthread_mutex_lock(&claims->lock);
    claim **entry = tfind(&(claim){(uintptr_t)address, .bytes = 1}, &claims->trees[kind], by_range);
    bool holds = entry && bytes <= (*entry)->address + (*entry)->bytes - (uintptr_t)address;
    pthread_mutex_unlock(&claims->lock);
    return holds;
}

bool tt_claims_release(tt_claims *claims, tt_claim_kind kind, const void *address)
{
    pthread_mutex_lock(&claims->lock);
    claim *c = find(claims, kind, address);
    if (c)
        tdelete(c, &claims->trees[kind], by_range);
    pthread_mutex_unlock(&claims->lock);
    if (!c)
        return false;
    end_claim(claims, c, true);
    return true;
}

void tt_claims_release_all(tt_claims *claims)
{
    for (size_t kind = TT_LENGTH(claims->trees); kind-- > 0;) {
        while (claims->trees[kind]) {
            claim *c = *(claim **)claims->trees[kind];
            tdelete(c, &claims->trees[kind], by_range);
            end_claim(claims, c, false);
        }
    }
}

tutti_status tt_workspace_grow(tt_workspace *space, tt_claims *claims, tt_device *device,
                               size_t bytes, bool keep_old, tt_error *error)
{
    if (!keep_old)
        tt_claims_release(claims, TT_ALLOCATED, space->memory);
    *space = (tt_workspace){0};
    TT_TRY(tt_claims_alloc(claims, device, bytes, TT_COARSE, &space->memory, error));
    space->bytes = bytes;
    return TUTTI_OK;
}
