/* UCX's own cache of registrations needs to patch mmap, to learn when memory goes away. So only
 * memory whose life the library knows is registered, which is memory with a handle. */
#include "ucx/internal.h"

/* Stands for a registration that was refused, so that it is not tried for every message. */
static char refused;

ucp_mem_h tt_ucx_export(tt_ucx_shared *shared, tt_memory *memory)
{
    if (!memory)
        return NULL;
    pthread_mutex_lock(&shared->memory_lock);
    void **export = &memory->exports[shared->params.number];
    if (!*export) {
        ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                     UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                       .address = memory->base,
                                       .length = memory->bytes};
        ucp_mem_h made;
        bool mapped = tt_ucp.mem_map(shared->context, &params, &made) == UCS_OK;
        *export = mapped ? (void *)made : &refused;
        if (!mapped)
            tt_transport_log(&shared->params, "UCX cannot register the %zu bytes at %p",
                             memory->bytes, (void *)memory->base);
    }
    ucp_mem_h handle = *export == &refused ? NULL : *export;
    pthread_mutex_unlock(&shared->memory_lock);
    return handle;
}

void tt_ucx_withdraw(tt_transport *transport, tt_memory *memory)
{
    tt_ucx_shared *shared = (tt_ucx_shared *)transport;
    pthread_mutex_lock(&shared->memory_lock);
    void **export = &memory->exports[shared->params.number];
    if (*export && *export != &refused)
        tt_ucp.mem_unmap(shared->context, *export);
    *export = NULL;
    pthread_mutex_unlock(&shared->memory_lock);
}
