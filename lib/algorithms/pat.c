/* Parallel aggregated trees. Each block has a binomial tree: the block of the rank `offset` places
 * ahead comes over a distance of the lowest bit of that offset. So the long distances come first
 * and carry the least. Blocks that cover the same distance travel together in parcels of bounded
 * size, and scratch is two parcels a distance. Reduce-scatter is the same backwards. */
#include "algorithms/algorithm.h"

enum { MOST_BLOCKS = 16 }; /* in a parcel */

typedef struct trees {
    tt_team all;
    int span;                            /* the ranks, rounded up to a power of two */
    int columns;                         /* offsets that are equal modulo this share a parcel */
    tt_place outgoing[16], incoming[16]; /* by the logarithm of the distance */
} trees;

/* The offsets first, first + stride and so on. */
typedef struct parcel {
    int first, stride, count, distance, level;
} parcel;

static int widest(int nranks)
{
    return TT_MIN(MOST_BLOCKS, TT_MAX((1 << tt_log2_up((size_t)nranks)) / 2, 1));
}

static parcel parcel_from(const trees *t, int first)
{
    int distance = first & -first, stride = 2;
    while (stride < t->columns || stride <= distance)
        stride *= 2;
    return (parcel){first, stride, (t->all.size - first + stride - 1) / stride, distance,
                    __builtin_ctz((unsigned)first)};
}

static trees plant(tt_builder *b, const tt_request *r)
{
    tt_cut(b, 1, widest(r->nranks));
    trees t = {.all = tt_everyone(r, 0), .span = 1 << tt_log2_up((size_t)r->nranks)};
    t.columns = t.span / widest(r->nranks);
    tt_place blocks = r->collective == TT_ALLGATHER ? tt_output(b) : tt_input(b);
    for (int distance = 1; distance < t.span; distance *= 2) {
        parcel p = parcel_from(&t, distance);
        t.outgoing[p.level] = tt_scratch(b, tt_slice(blocks, 0, p.count));
        t.incoming[p.level] = tt_scratch(b, tt_slice(blocks, 0, p.count));
    }
    return t;
}

static tt_place block_at(const trees *t, tt_place blocks, int offset)
{
    return tt_slice(blocks, tt_wrap(t->all, t->all.me + offset), 1);
}

/* The message is a copy, so that the next parcel can be packed at once. */
static void pass(tt_builder *b, const trees *t, parcel p, int first, int count, int direction)
{
    if (count == 0)
        return;
    tt_buffer(b);
    TT_STEP(b, (tt_slice(t->outgoing[p.level], first, count)),
            (tt_member(t->all, t->all.me + direction * p.distance)));
    tt_new_lane(b);
    TT_STEP(b, (tt_member(t->all, t->all.me - direction * p.distance)),
            (tt_slice(t->incoming[p.level], first, count)));
}

static void spread(tt_builder *b, const trees *t, parcel p)
{
    tt_new_lane(b);
    for (int i = 0; i < p.count; i++)
        TT_STEP(b, (block_at(t, tt_output(b), p.first + i * p.stride - p.distance)),
                (tt_slice(t->outgoing[p.level], i, 1)));
    pass(b, t, p, 0, p.count, -1);
    for (int i = 0; i < p.count; i++)
        TT_STEP(b, (tt_slice(t->incoming[p.level], i, 1)),
                (block_at(t, tt_output(b), p.first + i * p.stride)));
}

static void allgather(tt_builder *b, const tt_request *r)
{
    trees t = plant(b, r);
    TT_STEP(b, (tt_input(b)), (block_at(&t, tt_output(b), 0)));
    for (int first = t.span / 2; first >= t.columns; first /= 2)
        spread(b, &t, parcel_from(&t, first));
    for (int first = 1; first < t.columns; first++)
        spread(b, &t, parcel_from(&t, first));
}

/* Folds this rank's input for an offset with what came in for it over the shorter distances. */
static void complete(tt_builder *b, const trees *t, int offset, int below, tt_place destination)
{
    tt_from(b, block_at(t, tt_input(b), offset));
    for (int distance = 1; distance < below && offset + distance < t->all.size; distance *= 2) {
        parcel p = parcel_from(t, distance);
        tt_from(b, tt_slice(t->incoming[p.level], offset / p.stride, 1));
    }
    tt_to(b, destination);
    tt_emit(b);
}

static void collect(tt_builder *b, const trees *t, parcel p)
{
    tt_new_lane(b);
    for (int i = 0; i < p.count; i++)
        complete(b, t, p.first + i * p.stride, p.distance, tt_slice(t->outgoing[p.level], i, 1));
    /* The last subtree may be cut short. The sums in a message must have equally many terms, for
     * the sake of averages, so it then goes alone. */
    int whole = p.count - (p.first + (p.count - 1) * p.stride + p.distance > t->all.size);
    pass(b, t, p, 0, whole, 1);
    tt_new_lane(b);
    pass(b, t, p, whole, p.count - whole, 1);
}

static void reduce_scatter(tt_builder *b, const tt_request *r)
{
    trees t = plant(b, r);
    for (int first = t.columns - 1; first > 0; first--)
        collect(b, &t, parcel_from(&t, first));
    for (int first = t.columns; first < t.span; first *= 2)
        collect(b, &t, parcel_from(&t, first));
    tt_new_lane(b);
    complete(b, &t, 0, t.span, tt_output(b));
}

const tt_algorithm tt_pat = {
    .name = "pat",
    .summary = "parallel aggregated trees: log n peers, the least data over the longest distance",
    .build = {[TT_ALLGATHER] = allgather, [TT_REDUCE_SCATTER] = reduce_scatter},
};
