#include "call/uneven.h"

#include "base/element.h"
#include "fault/signature.h"

static const char *const buffer_names[2] = {"send", "recv"};

/* One buffer of the call. */
typedef struct side {
    uintptr_t base;
    tt_block *blocks;
    uint32_t nblocks;
    bool per_rank;
    size_t total;
} side;

static tutti_status read_blocks(side *s, const tt_arguments *a, int which, tt_error *error)
{
    const tt_counts *given = &a->uneven[which];
    const size_t *counts = s->per_rank ? given->counts : &given->count;
    const size_t *offsets = s->per_rank ? given->offsets : NULL;
    unsigned shift = tt_dtypes[a->dtype].log2_bytes;
    size_t limit = TT_MIN((size_t)PTRDIFF_MAX, UINTPTR_MAX - s->base) >> shift;
    if (s->nblocks > 0 && !counts)
        return tt_refuse_call(error, a, "the %s counts are NULL", buffer_names[which]);
    for (uint32_t i = 0; i < s->nblocks; i++) {
        size_t offset = offsets && counts[i] ? offsets[i] : s->total;
        if (counts[i] > limit - s->total || offset > limit - counts[i])
            return tt_refuse_call(error, a, "%s count %zu at offset %zu overflows a buffer's size",
                                  buffer_names[which], counts[i], offset);
        s->blocks[i] = (tt_block){offset << shift, counts[i] << shift};
        s->total += counts[i];
    }
    return TUTTI_OK;
}

static tt_range hull(const side *s)
{
    size_t begin = SIZE_MAX, end = 0;
    for (const tt_block *b = s->blocks; b < s->blocks + s->nblocks; b++) {
        begin = b->bytes ? TT_MIN(begin, b->offset) : begin;
        end = b->bytes ? TT_MAX(end, b->offset + b->bytes) : end;
    }
    return end ? (tt_range){s->base + begin, end - begin} : (tt_range){s->base, 0};
}

/* In place, each block of the smaller buffer is the matching block of the larger. */
static bool is_in_place(const side sides[2], int rank)
{
    const side *few = &sides[sides[0].per_rank], *many = &sides[!sides[0].per_rank];
    if (few->total == 0)
        return false;
    for (uint32_t i = 0; i < few->nblocks; i++) {
        tt_block a = few->blocks[i], b = many->blocks[few->per_rank ? i : (uint32_t)rank];
        if (a.bytes != b.bytes || (a.bytes && few->base + a.offset != many->base + b.offset))
            return false;
    }
    return true;
}

typedef struct piece {
    uintptr_t begin, end;
    int rank; /* whose block of the output it is, or -1 in the input */
} piece;

static int by_address(const void *a, const void *b)
{
    uintptr_t left = ((const piece *)a)->begin, right = ((const piece *)b)->begin;
    return (left > right) - (left < right);
}

/* Inputs may overlap each other. Nothing may overlap an output. */
static tutti_status sweep(piece *pieces, size_t count, const tt_arguments *a, tt_error *error)
{
    qsort(pieces, count, sizeof *pieces, by_address);
    piece input = {0}, output = {0}; /* those that reach furthest so far */
    for (const piece *p = pieces; p < pieces + count; p++) {
        if (p->rank >= 0 && p->begin < output.end)
            return tt_refuse_call(error, a, "the recv blocks of rank %d and rank %d overlap",
                                  output.rank, p->rank);
        if (p->begin < (p->rank >= 0 ? input.end : output.end))
            return tt_refuse_call(error, a, "%s",
                                  "the send and recv buffers overlap, but not in place");
        if (p->rank >= 0)
            output = *p;
        else if (p->end > input.end)
            input = *p;
    }
    return TUTTI_OK;
}

static tutti_status check_overlaps(const side sides[2], const tt_buffers *buffers,
                                   const tt_arguments *a, tt_error *error)
{
    bool inputs_matter = !buffers->in_place && tt_overlap(buffers->in.address, buffers->in.bytes,
                                                          buffers->out.address, buffers->out.bytes);
    if (!inputs_matter && (!sides[1].per_rank || !a->uneven[1].offsets))
        return TUTTI_OK;
    piece *pieces = malloc((sides[0].nblocks + sides[1].nblocks + 1) * sizeof *pieces);
    if (!pieces)
        return tt_fail_memory(error);
    size_t count = 0;
    for (int which = !inputs_matter; which < 2; which++) {
        for (uint32_t i = 0; i < sides[which].nblocks; i++) {
            uintptr_t begin = sides[which].base + sides[which].blocks[i].offset;
            pieces[count] =
                (piece){begin, begin + sides[which].blocks[i].bytes, which ? (int)i : -1};
            count += pieces[count].end > begin;
        }
    }
    tutti_status status = sweep(pieces, count, a, error);
    free(pieces);
    return status;
}

/* In place, this rank's block of the input is overwritten while the others are read. */
static tutti_status check_own_block(const side sides[2], bool in_place, int rank,
                                    const tt_arguments *a, tt_error *error)
{
    if (!sides[0].nblocks || !sides[1].nblocks)
        return TUTTI_OK;
    tt_block sent = sides[0].blocks[sides[0].per_rank ? rank : 0];
    tt_block kept = sides[1].blocks[sides[1].per_rank ? rank : 0];
    if (sent.bytes != kept.bytes)
        return tt_refuse_call(error, a, "rank %d sends itself %zu elements, but receives %zu", rank,
                              sent.bytes / tt_dtype_bytes(a->dtype),
                              kept.bytes / tt_dtype_bytes(a->dtype));
    for (uint32_t i = 0; in_place && !sides[1].per_rank && i < sides[0].nblocks; i++)
        if ((int)i != rank && tt_overlap(sent.offset, sent.bytes, sides[0].blocks[i].offset,
                                         sides[0].blocks[i].bytes))
            return tt_refuse_call(error, a, "the recv buffer overlaps the send block of rank %u",
                                  i);
    return TUTTI_OK;
}

static void sign(tt_call *call, const side *many, tt_buffers *buffers)
{
    call->signature.call |= TT_SIGNED_UNEVEN;
    call->signature.count = TT_NO_COUNT;
    if (call->extras->pairwise)
        return;
    uint64_t hash = TT_HASH_SEED;
    for (uint32_t i = 0; i < many->nblocks; i++)
        hash = tt_hash(hash, &many->blocks[i].bytes, sizeof(size_t));
    call->signature.call |= TT_SIGNED_TOTAL;
    call->signature.count = (hash >> TT_TOTAL_BITS << TT_TOTAL_BITS) ^ many->total;
    buffers->known_bytes = many->total * tt_dtype_bytes(call->dtype);
}

tutti_status tt_uneven_prepare(tt_call *call, const tutti_comm *comm, const tt_arguments *a,
                               tt_buffers *buffers, tt_error *error)
{
    const tt_collective_info *info = &tt_collectives[a->collective];
    tt_call_extras *extras = call->extras;
    side sides[2];
    *buffers = (tt_buffers){0};
    for (int which = 0; which < 2; which++) {
        tt_buffer_info buffer = which ? info->output : info->input;
        side *s = &sides[which];
        *s =
            (side){(uintptr_t)(which ? a->recv : a->send), extras->storage + which * comm->nranks,
                   tt_buffer_blocks(buffer, comm->rank, comm->nranks, a->root), buffer.per_rank, 0};
        TT_TRY(read_blocks(s, a, which, error));
        if (s->total > 0 && !s->base)
            return tt_refuse_call(error, a, "the %s buffer is NULL, but its counts are not all 0",
                                  buffer_names[which]);
        extras->blocks[which] = s->blocks;
        for (uint32_t i = 0; i < s->nblocks; i++)
            buffers->block_bytes = TT_MAX(buffers->block_bytes, s->blocks[i].bytes);
    }
    extras->uneven = true;
    extras->pairwise = info->rooted || a->collective == TT_ALLTOALL;
    buffers->in = hull(&sides[0]);
    buffers->out = hull(&sides[1]);
    buffers->in_place = sides[0].nblocks && sides[1].nblocks && is_in_place(sides, comm->rank);
    sign(call, &sides[!sides[0].per_rank], buffers);
    TT_TRY(check_own_block(sides, buffers->in_place, comm->rank, a, error));
    return check_overlaps(sides, buffers, a, error);
}
