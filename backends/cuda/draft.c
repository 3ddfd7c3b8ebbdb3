/* Turns a group's calls into one launch's arguments: which kernel, how many blocks, and where each
 * call's parts of the workspace and of a block's memory lie. */
#include "base/element.h"
#include "cuda/internal.h"

#include <string.h>

_Static_assert(sizeof(tt_cuda_arguments) <= 256, "a launch copies its arguments");

typedef struct totals {
    size_t lanes, links, workspace, memory;
    size_t spilled; /* bytes of the spill area */
    size_t on_host; /* calls that are */
    bool elsewhere; /* the calls are there too */
} totals;

static tt_cuda_compiled *compiled_of(const tt_kernel_call *call)
{
    return *call->program;
}

static bool is_routed(const tt_kernel_call *call)
{
    return call->call->extras && call->call->extras->rows;
}

static size_t table_bytes(const tt_kernel_call *call)
{
    const tt_call_extras *extras = call->call->extras;
    if (!extras || !extras->uneven)
        return 0;
    return 2 * (size_t)call->schedule->nranks * sizeof(tt_cuda_block) +
           (extras->rows ? sizeof *extras->rows : 0);
}

static size_t staged_bytes(const tt_kernel_call *call, tt_space space)
{
    size_t blocks = tt_space_chunks(call->schedule, space) / call->schedule->chunks_per_block;
    return blocks * call->call->tiling.block_bytes;
}

static size_t in_packets(size_t bytes)
{
    return tt_align_up(bytes, sizeof(tt_packet));
}

static tt_cuda_kind kind_of(const tt_cuda *cuda, const tt_kernel_call *kernel_call)
{
    const tt_call *call = kernel_call->call;
    bool copies =
        !tt_collectives[kernel_call->schedule->collective].reduces || call->tiling.block_bytes == 0;
    bool is_common = (call->op == TUTTI_SUM || call->op == TUTTI_AVG) &&
                     (call->dtype == TUTTI_FLOAT32 || call->dtype == TUTTI_BFLOAT16 ||
                      call->dtype == TUTTI_FLOAT16);
    if (kernel_call->on_host || is_routed(kernel_call) || !(copies || is_common))
        return TT_FOR_ANY;
    bool is_small = compiled_of(kernel_call)->small && !call->extras && call->op == TUTTI_SUM &&
                    call->tiling.tiles <= cuda->head.stripes &&
                    call->tiling.full.chunk_bytes <= cuda->head.cell_bytes;
    return is_small ? TT_FOR_SMALL : TT_FOR_SUMS;
}

/* Compiles what is new, and finds the kernel, the blocks, and all that is needed of the spill area.
 */
static tutti_status survey(tt_cuda *cuda, const tt_kernel_call *calls, size_t count, totals *all,
                           tt_error *error)
{
    tt_cuda_draft *draft = &cuda->draft;
    draft->kind = count == 1 ? TT_FOR_SMALL : TT_FOR_SUMS;
    draft->needs_all_blocks = count > 1;
    size_t tiles = 1;
    all->elsewhere = count > TT_LENGTH(draft->arguments.calls);
    for (const tt_kernel_call *call = calls; call < calls + count; call++) {
        if (TT_UNLIKELY(!*call->program))
            TT_TRY(
                tt_cuda_compile(cuda, call->schedule, (tt_cuda_compiled **)call->program, error));
        const tt_cuda_compiled *compiled = compiled_of(call);
        tt_cuda_kind kind = kind_of(cuda, call);
        draft->kind = TT_MAX(draft->kind, kind);
        draft->needs_all_blocks |= compiled->relays;
        tiles = TT_MAX(tiles, call->call->tiling.tiles);
        all->lanes +=
            draft->kind == TT_FOR_SMALL ? compiled->program.nsteps : compiled->program.nlanes;
        all->links += compiled->program.nlinks;
        all->on_host += call->on_host;
        all->elsewhere |= table_bytes(call) > 0;
        all->spilled += table_bytes(call) + (compiled->resident ? 0 : compiled->bytes);
        if (TT_UNLIKELY(call->on_host))
            all->spilled += in_packets(staged_bytes(call, TT_INPUT)) +
                            in_packets(staged_bytes(call, TT_OUTPUT));
    }
    if (tiles > UINT32_MAX)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "a call has too many tiles for CUDA");
    draft->blocks = (uint32_t)TT_MIN(tiles, cuda->head.stripes);
    /* A lone rank fills the GPU, but blocks that wait for each other must leave room for others. */
    if (cuda->params.nranks == 1 && draft->needs_all_blocks)
        draft->blocks =
            TT_MIN(draft->blocks, TT_MIN(tt_divide_up(cuda->head.stripes, 2), TT_CUDA_MAX_STRIPES));
    all->spilled += all->elsewhere ? in_packets(count * sizeof(tt_cuda_call)) : 0;
    all->workspace = in_packets(count * (sizeof(tt_cuda_call) + sizeof(tt_cuda_progress)) +
                                all->lanes * (sizeof(tt_cuda_lane) + 2 * sizeof(tt_cuda_job)) +
                                all->links * sizeof(tt_cuda_queue));
    return TUTTI_OK;
}

/* When the area is full, the caller waits for its earlier calls, as for a full launch queue. */
static tutti_status take_from_spill(tt_cuda *cuda, size_t bytes, char **taken, tt_error *error)
{
    tt_cuda_draft *draft = &cuda->draft;
    if (draft->graph) {
        TT_TRY(tt_cuda_pinned_take(cuda->gpu, (size_t)1 << tt_log2_up(bytes), &draft->kept, error));
        *taken = draft->kept.memory;
        return TUTTI_OK;
    }
    if (bytes > (size_t)(cuda->spill_end - cuda->spill))
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "the launch needs %zu bytes of pinned memory, but CUDA takes %zu at most",
                       bytes, (size_t)(cuda->spill_end - cuda->spill));
    if (bytes > (size_t)(cuda->spill_end - cuda->spill_room)) {
        TT_TRY(tt_cuda_await_launches(cuda, false, error));
        cuda->spill_room = cuda->spill;
    }
    *taken = cuda->spill_room;
    cuda->spill_room += bytes;
    return TUTTI_OK;
}

static void *spill(char **room, const void *data, size_t bytes)
{
    char *place = memcpy(*room, data, bytes);
    *room += in_packets(bytes);
    return place;
}

static tutti_status stage_buffers(tt_cuda *cuda, const tt_kernel_call *call, tt_cuda_call *made,
                                  char **room, tt_error *error)
{
    for (tt_space space = TT_INPUT; space <= TT_OUTPUT; space++) {
        tt_address *buffer = &made->buffers[space == TT_OUTPUT];
        tt_cuda_stage stage = {(void *)(uintptr_t)*buffer, NULL, staged_bytes(call, space)};
        if (stage.bytes == 0)
            continue;
        stage.pinned = spill(room, stage.home, stage.bytes);
        *buffer = (uintptr_t)stage.pinned;
        if (space == call->schedule->output.space && !TT_PUSH(cuda->draft.stages, stage))
            return tt_fail_memory(error);
    }
    return TUTTI_OK;
}

/* A graph uses the same buffers again and again, so it is worth exporting them for it. */
static tutti_status find_loans(tt_cuda *cuda, const tt_kernel_call *call, tt_cuda_call *made,
                               tt_error *error)
{
    for (tt_space space = TT_INPUT; space <= TT_OUTPUT; space++) {
        if (tt_space_chunks(call->schedule, space) == 0)
            continue;
        tt_cuda_export *export = tt_cuda_export_find(cuda->gpu, made->buffers[space == TT_OUTPUT],
                                                     cuda->draft.graph != NULL);
        if (!export)
            continue;
        if (!TT_PUSH(cuda->draft.loans, export)) {
            tt_cuda_export_release(cuda->gpu, export);
            return tt_fail_memory(error);
        }
        tt_cuda_export_offer(cuda->gpu, export, cuda->peers);
        made->rows[space == TT_OUTPUT] = export->row;
    }
    return TUTTI_OK;
}

static void add_extras(const tt_kernel_call *call, tt_cuda_call *made, const char *calls,
                       char **room)
{
    _Static_assert(sizeof(tt_block) == sizeof(tt_cuda_block), "a table is copied as it is");
    const tt_call_extras *extras = call->call->extras;
    memcpy(&made->factor, extras->factor, sizeof made->factor);
    if (extras->factor_at)
        made->factor = (uintptr_t)extras->factor_at;
    made->flags = (extras->pairwise ? TT_CALL_PAIRWISE : 0) |
                  (extras->premultiplied ? TT_CALL_MULTIPLIED : 0) |
                  (extras->factor_at ? TT_CALL_FACTOR_AT : 0);
    if (!extras->uneven)
        return;
    made->blocks = (uint32_t)(*room - calls);
    if (extras->rows) {
        made->flags |= TT_CALL_ROUTED;
        made->factor = extras->rows->spans;
        spill(room, extras->rows, sizeof *extras->rows);
        return;
    }
    for (tt_space space = TT_INPUT; space <= TT_OUTPUT; space++) {
        size_t blocks = tt_space_chunks(call->schedule, space) / call->schedule->chunks_per_block;
        if (blocks > 0)
            memcpy(*room, extras->blocks[space == TT_OUTPUT], blocks * sizeof(tt_block));
        *room += table_bytes(call) / 2;
    }
}

static tutti_status add_upload(tt_cuda *cuda, tt_cuda_compiled *compiled, char **room,
                               tt_error *error)
{
    for (size_t i = 0; i < cuda->draft.uploads.count; i++)
        if (cuda->draft.uploads.items[i].compiled == compiled)
            return TUTTI_OK;
    tt_cuda_upload upload = {compiled, spill(room, &compiled->program, compiled->bytes)};
    return TT_PUSH(cuda->draft.uploads, upload) ? TUTTI_OK : tt_fail_memory(error);
}

/* `before` has the totals of the calls so far. */
static void describe(const tt_kernel_call *kernel_call, tt_cuda_launch *launch, totals *before,
                     tt_cuda_call *made)
{
    const tt_call *call = kernel_call->call;
    const tt_cuda_compiled *compiled = compiled_of(kernel_call);
    const tt_cuda_program *program = &compiled->program;
    tt_collective collective = kernel_call->schedule->collective;
    /* A copy to oneself runs as a broadcast, but is signed as a send. */
    bool is_paired =
        tt_collective_is_paired(collective) || (call->signature.call & 0x3f) == TT_SEND;
    *made = (tt_cuda_call){.program = compiled->address,
                           .buffers = {(uintptr_t)call->input, (uintptr_t)call->output},
                           .count = call->signature.count,
                           .block_bytes = call->tiling.block_bytes,
                           .slice_bytes = call->tiling.full.slice_bytes,
                           .call = (uint32_t)call->signature.call,
                           .tiles = (uint32_t)call->tiling.tiles,
                           .chunk_bytes = (uint32_t)call->tiling.full.chunk_bytes,
                           .program_bytes = compiled->bytes,
                           .workspace = (uint32_t)before->workspace,
                           .first_lane = (uint32_t)before->lanes,
                           .first_link = (uint32_t)before->links,
                           .ordinal = is_paired ? 0 : ++launch->ncollectives,
                           .collective = (uint8_t)collective,
                           .dtype = (uint8_t)call->dtype,
                           .op = (uint8_t)call->op};
    before->lanes += program->nlanes;
    before->links += program->nlinks;
    before->workspace += in_packets(compiled->bytes + table_bytes(kernel_call) +
                                    2 * (size_t)program->noperands * sizeof(tt_cuda_place) +
                                    program->nsteps * sizeof(uint16_t));
}

static size_t memory_of(const tt_kernel_call *call)
{
    const tt_cuda_program *program = &compiled_of(call)->program;
    size_t chunks = (size_t)TT_CUDA_DEPTH * program->nslots * program->widest +
                    2 * (size_t)program->scratch_chunks;
    return chunks * call->call->tiling.full.chunk_bytes;
}

/* Calls that take turns share their memory. Returns how much all need. */
static size_t chain(const tt_kernel_call *calls, size_t count, tt_cuda_call *made)
{
    size_t bytes = 0;
    for (size_t first = 0; first < count; first++) {
        if (made[first].after)
            continue;
        size_t most = memory_of(&calls[first]), latest = first;
        made[first].memory = (uint32_t)bytes;
        for (size_t i = first + 1; i < count; i++) {
            if (calls[i].turns != calls[first].turns)
                continue;
            made[i].after = (uint16_t)(latest + 1);
            made[i].memory = (uint32_t)bytes;
            made[latest].flags |= TT_CALL_FOLLOWED;
            most = TT_MAX(most, memory_of(&calls[i]));
            latest = i;
        }
        bytes += most;
    }
    return bytes;
}

/* What a bank cannot hold goes in memory of the communicator's own. Graphs keep smaller annexes in
 * use, so each is at least twice the last. */
static tutti_status find_memory(tt_cuda *cuda, const totals *all, tt_error *error)
{
    tt_cuda_launch *launch = &cuda->draft.arguments.launch;
    bool roomy = all->workspace > TT_CUDA_SHARED_BYTES;
    size_t pages = tt_divide_up(all->memory + (roomy ? all->workspace : 0), TT_CUDA_PAGE);
    if (pages > UINT16_MAX)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "the calls need %zu bytes for each block, but CUDA takes 256 MiB at most",
                       pages * TT_CUDA_PAGE);
    launch->pages = (uint16_t)pages;
    if (!roomy && pages * TT_CUDA_PAGE <= (cuda->head.pool ? TT_CUDA_BANK_BYTES : 0))
        return TUTTI_OK;
    size_t bytes = pages * TT_CUDA_PAGE * cuda->draft.blocks;
    size_t held = cuda->annex ? cuda->annex->segment.bytes : 0;
    if (bytes > held) {
        tt_cuda_export *annex;
        TT_TRY(tt_cuda_take(cuda, TT_MAX(bytes, 2 * held), &annex, error));
        if (!annex->row) {
            tt_cuda_export_release(cuda->gpu, cuda->exports.items[--cuda->exports.count]);
            return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                           "cuda:%d already shows its peers %d allocations, and needs one more",
                           cuda->gpu->ordinal, TT_CUDA_ROWS - 1);
        }
        tt_cuda_export_offer(cuda->gpu, annex, cuda->peers);
        cuda->annex = annex;
    }
    launch->annex = cuda->annex->segment.base;
    launch->annex_row = cuda->annex->row;
    return TUTTI_OK;
}

void tt_cuda_draft_release(tt_cuda *cuda)
{
    if (TT_UNLIKELY(cuda->draft.kept.memory))
        tt_cuda_pinned_give(cuda->gpu, &cuda->draft.kept);
    while (cuda->draft.loans.count > 0)
        tt_cuda_export_release(cuda->gpu, cuda->draft.loans.items[--cuda->draft.loans.count]);
}

tutti_status tt_cuda_draft_make(tt_cuda *cuda, const tt_kernel_call *calls, size_t count,
                                tt_error *error)
{
    tt_cuda_draft *draft = &cuda->draft;
    tt_cuda_draft_release(cuda);
    draft->stages.count = draft->uploads.count = 0;
    if (count > TT_CUDA_MAX_CALLS)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "the group has %zu calls, but CUDA takes %d at most", count,
                       TT_CUDA_MAX_CALLS);
    totals all = {0};
    TT_TRY(survey(cuda, calls, count, &all, error));
    tt_cuda_launch *launch = &draft->arguments.launch;
    *launch = (tt_cuda_launch){cuda->window.base, .nlanes = (uint32_t)all.lanes,
                               .nlinks = (uint32_t)all.links, .ncalls = (uint16_t)count};
    tt_cuda_call *made = draft->arguments.calls;
    char *room = cuda->spill_room;
    if (all.spilled > 0)
        TT_TRY(take_from_spill(cuda, all.spilled, &room, error));
    if (all.elsewhere) {
        launch->elsewhere = (uintptr_t)(made = (tt_cuda_call *)room);
        room += in_packets(count * sizeof *made);
    }
    all.lanes = all.links = 0;
    for (size_t i = 0; i < count; i++) {
        const tt_kernel_call *call = &calls[i];
        describe(call, launch, &all, &made[i]);
        if (TT_UNLIKELY(call->call->extras))
            add_extras(call, &made[i], (char *)made, &room);
        if (TT_UNLIKELY(!compiled_of(call)->resident))
            TT_TRY(add_upload(cuda, compiled_of(call), &room, error));
        if (TT_UNLIKELY(call->on_host))
            TT_TRY(stage_buffers(cuda, call, &made[i], &room, error));
        else if (draft->kind != TT_FOR_SMALL && !is_routed(call) &&
                 compiled_of(call)->program.nslots > 0 &&
                 call->call->tiling.block_bytes > cuda->head.cell_bytes)
            TT_TRY(find_loans(cuda, call, &made[i], error));
    }
    if (TT_UNLIKELY(all.on_host == count))
        made->flags |= TT_CALL_BLOCKS;
    launch->workspace_bytes = (uint32_t)all.workspace;
    if (all.workspace > TT_CUDA_SHARED_BYTES) {
        draft->kind = TT_FOR_ANY;
        launch->nlanes = (uint32_t)all.lanes;
    }
    if (draft->kind == TT_FOR_SMALL)
        return TUTTI_OK;
    all.memory = chain(calls, count, made);
    return find_memory(cuda, &all, error);
}
