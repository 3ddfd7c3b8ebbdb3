/* Binds schedules to a launch's buffers and queues. The program is complete in itself, so the
 * kernel needs no upload, and a graph that holds it needs no plan to stay alive. */
#include "base/element.h"
#include "cuda/internal.h"

#include <string.h>

/* A block's threads fill this with one packet each. */
#define LEAST_CHUNK_BYTES (16 * (size_t)TT_CUDA_THREADS)

typedef struct totals {
    size_t steps, operands, waits, lanes;
} totals;

typedef struct compiler {
    tt_cuda *cuda;
    tt_cuda_program *program;
    totals before; /* the call in hand */
    const tt_schedule *schedule;
    const tt_call *call;
    tt_finder *finder;
    tt_address buffers[2];
} compiler;

#define PART(c, type, part) ((type *)((char *)(c)->program + (c)->program->part) + (c)->before.part)

static totals add(totals sum, const tt_schedule *s)
{
    return (totals){sum.steps + s->nsteps, sum.operands + s->noperands, sum.waits + s->nwaits,
                    sum.lanes + s->nlanes};
}

/* Returns the size. */
static size_t lay_out(const tt_kernel_call *calls, size_t count, tt_cuda_program *program)
{
    totals all = {0};
    for (size_t i = 0; i < count; i++)
        all = add(all, calls[i].schedule);
    size_t steps = sizeof *program + count * sizeof(tt_cuda_call);
    size_t operands = steps + all.steps * sizeof(tt_cuda_step);
    size_t waits = operands + all.operands * sizeof(tt_cuda_operand);
    size_t lanes = waits + all.waits * sizeof(uint32_t);
    *program = (tt_cuda_program){.ncalls = (uint32_t)count,
                                 .nlanes = (uint32_t)all.lanes,
                                 .steps = (uint32_t)steps,
                                 .operands = (uint32_t)operands,
                                 .waits = (uint32_t)waits,
                                 .lanes = (uint32_t)lanes};
    return tt_align_up(lanes + all.lanes * sizeof(uint32_t), sizeof(tt_packet));
}

size_t tt_cuda_program_bytes(const tt_kernel_call *calls, size_t count)
{
    return lay_out(calls, count, &(tt_cuda_program){0});
}

size_t tt_cuda_staged_bytes(const tt_kernel_call *call, tt_space space)
{
    size_t blocks = tt_space_chunks(call->schedule, space) / call->schedule->chunks_per_block;
    return call->on_host ? blocks * call->call->tiling.block_bytes : 0;
}

static uint32_t shifted(uint32_t index, size_t by)
{
    return index == TT_NONE ? TT_CUDA_NONE : index + (uint32_t)by;
}

static tt_block block_of(const compiler *c, const tt_operand *operand)
{
    size_t block = operand->index / c->schedule->chunks_per_block;
    const tt_call_extras *extras = c->call->extras;
    if (extras && extras->uneven)
        return extras->blocks[operand->space == TT_OUTPUT][block];
    return (tt_block){block * c->call->tiling.block_bytes, c->call->tiling.block_bytes};
}

static tt_cuda_operand bind_local(const compiler *c, const tt_operand *operand, bool is_source)
{
    tt_cuda_operand bound = {.other = shifted(operand->writer, c->before.steps)};
    if (operand->space == TT_SCRATCH) {
        bound.address = operand->index;
        bound.flags = TT_IN_SCRATCH;
    } else {
        bound.address = c->buffers[operand->space == TT_OUTPUT] + block_of(c, operand).offset;
    }
    if (is_source && operand->writer == TT_NONE && c->call->extras &&
        c->call->extras->premultiplied)
        bound.flags |= TT_MULTIPLIED;
    return bound;
}

/* The kernel waits for loans only at the end of a call, so it lends nothing that the call writes
 * later. 0 if the step has nothing to lend. */
static tt_address find_loan(const compiler *c, uint32_t s)
{
    const tt_schedule *schedule = c->schedule;
    const tt_step *step = &schedule->steps[s];
    if (step->lent == TT_NONE || c->call->tiling.block_bytes <= TT_CUDA_SMALL_BYTES ||
        step->shape % schedule->chunks_per_block + step->chunks > schedule->chunks_per_block)
        return 0;
    for (uint32_t w = 0; w < schedule->nwaits; w++)
        if (schedule->waits[w].step == s && schedule->waits[w].settled)
            return 0;
    tt_cuda_operand lent = bind_local(c, &schedule->operands[step->lent],
                                      step->lent < step->first_operand + step->nsources);
    return lent.flags ? 0 : lent.address;
}

/* Another process has mapped only this device's window, and not a sibling's. */
static bool can_lend(const compiler *c, tt_address loan, const tt_cuda_neighbour *reader)
{
    const tt_memory *memory = tt_memory_find(c->finder, (const void *)(uintptr_t)loan, 1);
    if (!memory || memory->device->ops != &tt_cuda_device)
        return false;
    return reader->nearby ||
           (memory->reach == TT_FOR_PROCESSES && memory->device == &c->cuda->base);
}

static tutti_status bind_link(const compiler *c, tt_link_name name, bool sends, tt_address loan,
                              tt_cuda_operand *bound, tt_error *error)
{
    *bound = (tt_cuda_operand){.other = (uint32_t)name.peer, .flags = TT_IS_LINK};
    const tt_cuda_neighbour *peer = tt_cuda_direct(c->cuda, name.peer);
    if (!peer)
        return tt_cuda_bind_relay(c->cuda, name, sends, bound, error);
    tt_cuda_bind_direct(c->cuda, peer, name.channel, sends, bound);
    if (sends && loan && can_lend(c, loan, peer))
        bound->flags |= TT_MAY_LEND | TT_DRAINS;
    return TUTTI_OK;
}

static tutti_status add_step(const compiler *c, uint32_t s, tt_error *error)
{
    const tt_schedule *schedule = c->schedule;
    const tt_step *step = &schedule->steps[s];
    tt_cuda_step *bound = &PART(c, tt_cuda_step, steps)[s];
    *bound = (tt_cuda_step){.block_bytes = c->call->tiling.block_bytes,
                            .lane = shifted(step->lane, c->before.lanes),
                            .next = shifted(step->next, c->before.steps),
                            .lent = shifted(step->lent, c->before.operands),
                            .first_operand = shifted(step->first_operand, c->before.operands),
                            .nsources = step->nsources,
                            .noperands = step->nsources + step->ndestinations,
                            .first_wait = shifted(step->first_wait, c->before.waits),
                            .nwaits = step->nwaits,
                            .position = step->shape % schedule->chunks_per_block,
                            .chunks = step->chunks};
    if (bound->noperands > TT_CUDA_MAX_FAN)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "a step of this %s has %u operands, but CUDA takes %d at most",
                       tt_collectives[schedule->collective].name, bound->noperands,
                       TT_CUDA_MAX_FAN);
    tt_address loan = find_loan(c, s);
    for (uint32_t i = bound->noperands; i-- > 0;) {
        const tt_operand *operand = &schedule->operands[step->first_operand + i];
        tt_cuda_operand *made = &PART(c, tt_cuda_operand, operands)[step->first_operand + i];
        if (operand->space == TT_LINK)
            TT_TRY(bind_link(c, schedule->links[operand->index], i >= step->nsources, loan, made,
                             error));
        else
            *made = bind_local(c, operand, i < step->nsources);
        if (operand->space == TT_INPUT || operand->space == TT_OUTPUT)
            bound->block_bytes = block_of(c, operand).bytes;
    }
    return TUTTI_OK;
}

/* With several stripes all ranks are CUDA ranks, and all cut finer: to fit the stripes' slots and,
 * if all know the size, to give each stripe a tile. A lone rank has no slots to fit. */
static tutti_status retile(const compiler *c, tt_tiling *tiling, tt_error *error)
{
    const tt_schedule *schedule = c->schedule;
    *tiling = c->call->tiling;
    if (c->cuda->stripes == 1 || tiling->block_bytes == 0)
        return TUTTI_OK;
    size_t limit = c->cuda->slot_bytes / schedule->widest & ~(size_t)(TT_CACHE_LINE - 1);
    limit = schedule->nranks == 1 && !schedule->scratch_chunks
                ? TT_MIB
                : TT_MIN(limit, tiling->full.chunk_bytes);
    if (limit == 0)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "the messages of this %s are too wide for CUDA",
                       tt_collectives[schedule->collective].name);
    size_t share =
        tt_divide_up(tiling->block_bytes, (size_t)c->cuda->stripes * schedule->chunks_per_block);
    if (!c->call->extras || !c->call->extras->pairwise)
        limit = TT_MIN(limit, tt_align_up(share, LEAST_CHUNK_BYTES));
    *tiling = tt_tiling_make(schedule, tiling->block_bytes, limit);
    return TUTTI_OK;
}

static tutti_status add_call(compiler *c, tt_cuda_call *made, tt_error *error)
{
    const tt_schedule *schedule = c->schedule;
    const tt_call *call = c->call;
    tt_tiling tiling;
    TT_TRY(retile(c, &tiling, error));
    bool is_paired = tt_collective_is_paired(schedule->collective);
    /* A copy to oneself runs as a broadcast, but is signed as a send. */
    is_paired |= (call->signature.call & 0x3f) == TT_SEND;
    *made = (tt_cuda_call){.count = call->signature.count,
                           .call = (uint32_t)call->signature.call,
                           .tiles = tiling.tiles,
                           .slice_bytes = tiling.full.slice_bytes,
                           .chunk_bytes = tiling.full.chunk_bytes,
                           .block_bytes = tiling.block_bytes,
                           .scratch_bytes = (uint32_t)tiling.scratch_bytes,
                           .chunks_per_block = schedule->chunks_per_block,
                           .nranks = (uint32_t)schedule->nranks,
                           .first_lane = (uint32_t)c->before.lanes,
                           .nlanes = schedule->nlanes,
                           .first_operand = (uint32_t)c->before.operands,
                           .noperands = schedule->noperands,
                           .after = TT_CUDA_NONE,
                           .ordinal = is_paired ? 0 : (uint16_t)++c->program->ncollectives,
                           .collective = (uint8_t)schedule->collective,
                           .dtype = (uint8_t)call->dtype,
                           .op = (uint8_t)call->op,
                           .log2_bytes = tt_dtypes[call->dtype].log2_bytes,
                           .pairwise = call->extras && call->extras->pairwise};
    if (call->extras)
        memcpy(&made->factor, call->extras->factor, sizeof made->factor);
    size_t scratch = TT_MAX(c->program->weights, 2 * tiling.scratch_bytes);
    if (scratch + 4 * (c->program->operands - c->program->steps) / sizeof(tt_cuda_step) >
        c->cuda->stripe_scratch_bytes)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "this %s needs more than the %zu bytes of scratch that CUDA has for it",
                       tt_collectives[schedule->collective].name, c->cuda->stripe_scratch_bytes);
    c->program->weights = (uint32_t)scratch;
    for (uint32_t s = 0; s < schedule->nsteps; s++)
        TT_TRY(add_step(c, s, error));
    for (uint32_t w = 0; w < schedule->nwaits; w++)
        PART(c, uint32_t, waits)[w] = shifted(schedule->waits[w].step, c->before.steps);
    for (uint32_t l = 0; l < schedule->nlanes; l++)
        PART(c, uint32_t, lanes)[l] = shifted(schedule->lanes[l], c->before.steps);
    c->before = add(c->before, schedule);
    return TUTTI_OK;
}

static tutti_status find_buffers(compiler *c, const tt_kernel_call *call, char **stage,
                                 tt_error *error)
{
    void *homes[2] = {(void *)call->call->input, call->call->output};
    for (tt_space space = TT_INPUT; space <= TT_OUTPUT; space++) {
        tt_cuda_stage staged = {homes[space == TT_OUTPUT], *stage,
                                tt_cuda_staged_bytes(call, space)};
        c->buffers[space == TT_OUTPUT] = (uintptr_t)(staged.bytes ? staged.pinned : staged.home);
        if (staged.bytes == 0)
            continue;
        memcpy(staged.pinned, staged.home, staged.bytes);
        *stage += tt_align_up(staged.bytes, sizeof(tt_packet));
        if (space == call->schedule->output.space && !TT_PUSH(c->cuda->launch.stages, staged))
            return tt_fail_memory(error);
    }
    return TUTTI_OK;
}

tutti_status tt_cuda_compile(tt_cuda *cuda, const tt_kernel_call *calls, size_t count, char *stage,
                             tt_error *error)
{
    tt_cuda_program *program = cuda->launch.program;
    lay_out(calls, count, program);
    if (count > TT_CUDA_MAX_CALLS || program->nlanes > TT_CUDA_MAX_LANES)
        return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                       "the group has %zu calls with %u lanes, but CUDA takes %d with %d at most",
                       count, program->nlanes, TT_CUDA_MAX_CALLS, TT_CUDA_MAX_LANES);
    program->state = cuda->window.base + cuda->window.state;
    program->news = (uintptr_t)cuda->news;
    program->scratch = cuda->scratch;
    program->slot_bytes = (uint32_t)cuda->slot_bytes;
    program->stripe_scratch_bytes = (uint32_t)cuda->stripe_scratch_bytes;
    program->stripes = cuda->stripes;
    cuda->launch.blocks = 1;
    compiler c = {.cuda = cuda, .program = program};
    tt_cuda_call *made = (tt_cuda_call *)(program + 1);
    for (size_t i = 0; i < count; i++) {
        c.schedule = calls[i].schedule;
        c.call = calls[i].call;
        c.finder = calls[i].finder;
        TT_TRY(find_buffers(&c, &calls[i], &stage, error));
        TT_TRY(add_call(&c, &made[i], error));
        size_t earlier = i;
        while (earlier-- > 0 && calls[earlier].turns != calls[i].turns)
            continue;
        if (earlier < i) {
            made[i].after = (uint32_t)earlier;
            made[earlier].has_successor = true;
        }
        cuda->launch.blocks =
            (uint32_t)TT_MIN(TT_MAX(cuda->launch.blocks, made[i].tiles), cuda->stripes);
    }
    return TUTTI_OK;
}
