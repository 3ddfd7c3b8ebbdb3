/* What one communicator has allocated and registered, each with its handle. Any thread may use it.
 */
#pragma once

#include "memory/registry.h"

typedef enum tt_claim_kind { TT_ALLOCATED, TT_REGISTERED } tt_claim_kind;

/* Zero it and set `registry` to start. */
typedef struct tt_claims {
    tt_registry *registry;
    pthread_mutex_t lock;
    void *trees[2]; /* by kind: an allocation may be registered too */
} tt_claims;

tutti_status tt_claims_alloc(tt_claims *claims, tt_device *device, size_t bytes,
                             tt_memory_kind kind, void **address, tt_error *error);
/* Registering only makes calls faster: what peers cannot reach is copied as before. That is all
 * host memory: nothing would say that a mapping or a NIC's key had outlived the buffer. `*outcome`
 * says in words what came of it. */
tutti_status tt_claims_register(tt_claims *claims, tt_device *device, void *address, size_t bytes,
                                const char **outcome, tt_error *error);
/* The size of the claim that starts at this address, or 0. */
size_t tt_claims_bytes(tt_claims *claims, tt_claim_kind kind, const void *address);
/* Whether one claim has all these bytes. */
bool tt_claims_hold(tt_claims *claims, tt_claim_kind kind, const void *address, size_t bytes);
/* False if there is none. */
bool tt_claims_release(tt_claims *claims, tt_claim_kind kind, const void *address);
/* A device's allocations are left to go with the device. */
void tt_claims_release_all(tt_claims *claims);

/* Memory of the library's own that grows as calls need it. */
typedef struct tt_workspace {
    void *memory;
    size_t bytes;
} tt_workspace;

/* With `keep_old` the smaller memory stays until the communicator ends. */
tutti_status tt_workspace_grow(tt_workspace *space, tt_claims *claims, tt_device *device,
                               size_t bytes, bool keep_old, tt_error *error);
