#include "call/routed.h"

#include "base/element.h"
#include "fault/signature.h"

static const char *name_of(const tt_routed_arguments *a)
{
    return a->combines ? "combine" : "dispatch";
}

#define refuse(error, arguments, format, ...)                                                      \
    tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: " format, name_of(arguments), __VA_ARGS__)

enum { MOST_SCALES = 1 << 26, PART_ALIGNMENT = 16 };

typedef struct buffer {
    const char *name;
    const void *address;
    size_t count;
    tutti_dtype dtype;
    bool written;
} buffer;

static size_t bytes_of(const buffer *b)
{
    return b->count * tt_dtype_bytes(b->dtype);
}

static tutti_status check_buffer(const tutti_comm *comm, const tt_routed_arguments *a,
                                 const buffer *b, tt_error *error)
{
    uintptr_t address = (uintptr_t)b->address;
    if (b->count == 0)
        return TUTTI_OK;
    if (!address)
        return refuse(error, a, "%s is NULL, but has %zu elements", b->name, b->count);
    if (address % tt_dtype_bytes(b->dtype) != 0)
        return refuse(error, a, "%s is not aligned for %s", b->name, tt_dtypes[b->dtype].name);
    if (address + bytes_of(b) < address)
        return refuse(error, a, "%s overflows the end of memory", b->name);
    tt_error reason;
    if (tt_comm_check_buffer(comm, b->address, bytes_of(b), &reason) == TUTTI_OK)
        return TUTTI_OK;
    return tt_fail(error, reason.status, "%s: %s %s", name_of(a), b->name, reason.text);
}

static tutti_status check_buffers(const tt_experts *e, const tt_routed_arguments *a,
                                  tt_error *error)
{
    size_t rows = e->shape.nexperts * e->shape.max_tokens, hidden = e->shape.hidden;
    const buffer of_dispatch[] = {
        {"tokens", a->from[0], a->ntokens * hidden, a->dtype, false},
        {"choices", a->given, a->ntokens * e->shape.top_k, TUTTI_INT64, false},
        {"scales", a->from[1], a->ntokens * a->nscales, TUTTI_FLOAT32, false},
        {"out", a->to[0], rows * hidden, a->dtype, true},
        {"out_scales", a->to[1], rows * a->nscales, TUTTI_FLOAT32, true},
        {"counts", a->counts, e->layout.local_experts, TUTTI_INT32, true},
        {0}};
    const buffer of_combine[] = {
        {"in", a->from[0], rows * hidden, a->dtype, false},
        {"weights", a->given, a->ntokens * e->shape.top_k, TUTTI_FLOAT32, false},
        {"out", a->to[0], a->ntokens * hidden, a->dtype, true},
        {0}};
    const buffer *first = a->combines ? of_combine : of_dispatch;
    for (const buffer *b = first; b->name; b++) {
        TT_TRY(check_buffer(e->comm, a, b, error));
        for (const buffer *other = first; b->written && other < b; other++)
            if (tt_overlap((uintptr_t)b->address, bytes_of(b), (uintptr_t)other->address,
                           bytes_of(other)))
                return refuse(error, a, "%s overlaps %s", b->name, other->name);
    }
    return TUTTI_OK;
}

static size_t row_bytes(const tt_experts *e, const tt_routed_arguments *a, int part)
{
    return part ? a->nscales * sizeof(float) : e->shape.hidden * tt_dtype_bytes(a->dtype);
}

static size_t pitch_of(const tt_experts *e, const tt_routed_arguments *a)
{
    return tt_align_up(row_bytes(e, a, 0), PART_ALIGNMENT) +
           tt_align_up(row_bytes(e, a, 1), PART_ALIGNMENT);
}

static size_t relayed_rows(const tt_experts *e)
{
    bool relays = tt_hop_algorithm(&e->comm->selector.layout, TT_TO_NODES);
    return relays ? e->nrelayed * e->shape.max_tokens : 0;
}

/* By the most tokens, so that a workspace grows only for a wider type. */
static tutti_status reserve(tt_routed *r, tt_experts *e, tt_error *error)
{
    const tt_routed_arguments *a = &r->given;
    size_t choices = tt_choices_a_rank(&e->layout), pitch = pitch_of(e, a);
    size_t rows = (a->combines ? choices : relayed_rows(e)) * pitch, given = 0, result = 0;
    bool has_copies = e->comm->device->opaque && !tt_experts_on_device(e);
    if (has_copies) {
        given = choices * sizeof(int64_t);
        result =
            a->combines ? e->shape.max_tokens * pitch : e->layout.local_experts * sizeof(int32_t);
    }
    TT_TRY(tt_experts_reserve(e, rows + given + result, &r->rows, error));
    r->given_copy = has_copies ? r->rows + rows : NULL;
    r->result_copy = has_copies ? r->given_copy + given : NULL;
    return TUTTI_OK;
}

tutti_status tt_routed_check(tt_routed *r, tt_experts *e, tt_error *error)
{
    const tt_routed_arguments *a = &r->given;
    if ((unsigned)a->dtype >= TT_DTYPES)
        return refuse(error, a, "unknown data type %d", (int)a->dtype);
    if (a->combines && !tt_dtype_is_float(a->dtype))
        return refuse(error, a, "type %s is not a float", tt_dtypes[a->dtype].name);
    if (a->ntokens > e->shape.max_tokens)
        return refuse(error, a, "%zu tokens are more than max_tokens, which is %zu", a->ntokens,
                      e->shape.max_tokens);
    if (a->nscales > MOST_SCALES)
        return refuse(error, a, "nscales is %zu, but the most is %d", a->nscales, MOST_SCALES);
    TT_TRY(check_buffers(e, a, error));
    return reserve(r, e, error);
}

bool tt_routed_takes_hop(const tt_routed *r, const tutti_comm *comm)
{
    return r->given.combines == (r->hop == TT_BACK) &&
           (r->hop == TT_CHOICES || tt_hop_algorithm(&comm->selector.layout, r->hop));
}

static tutti_status plan(tt_operation *operation, const tt_experts *e, tt_routed *r,
                         tt_error *error)
{
    const tutti_comm *comm = e->comm;
    if (r->hop == TT_CHOICES) {
        size_t bytes = tt_choices_a_rank(&e->layout) * sizeof(int32_t);
        tt_plan_key key = {
            .collective = TT_ALLGATHER, .in_place = true, .on_host = r->given_copy != NULL};
        return tt_operation_plan_own(operation, &key, bytes, error);
    }
    tt_plan_key key = {.choice = {tt_hop_algorithm(&comm->selector.layout, r->hop), .channels = 1},
                       .collective = TT_ALLTOALL,
                       .routed = true};
    TT_TRY(tt_operation_plan_as(operation, &key, 0, error));
    /* Even routing gives each pair this much. */
    size_t rows = tt_divide_up(tt_choices_a_rank(&e->layout), (size_t)comm->nranks);
    size_t pitch = pitch_of(e, &r->given), whole = pitch;
    size_t limit = tt_spread_over_blocks(comm, operation->plan->chunk_limit, rows * pitch);
    /* A row that two messages share cannot be weighed from where it arrives. */
    while (whole % TT_CACHE_LINE != 0)
        whole += pitch;
    r->chunk_limit = whole <= limit ? limit - limit % whole : limit;
    return TUTTI_OK;
}

tutti_status tt_routed_prepare(tt_operation *operation, const tt_experts *e, tt_routed r,
                               tt_error *error)
{
    const tt_routed_arguments *a = &r.given;
    tt_collective collective = r.hop == TT_CHOICES ? TT_ALLGATHER : TT_ALLTOALL;
    *operation = (tt_operation){.comm = e->comm,
                                .turns = &e->comm->calls->collectives,
                                .stage = TT_QUEUED,
                                .collective = collective};
    tt_call *call = &operation->call;
    call->signature =
        tt_signature_make(collective, r.hop == TT_CHOICES ? a->nscales : TT_NO_COUNT, a->dtype,
                          TT_ROUTED, tt_routed_root(e->number, a->combines));
    call->dtype = TUTTI_UINT8;
    TT_TRY(plan(operation, e, &r, error));
    if (!(call->extras = malloc(sizeof *call->extras + sizeof r)))
        return tt_fail_memory(error);
    tt_routed *kept = (tt_routed *)call->extras->storage;
    *call->extras = (tt_call_extras){.routed = kept};
    *kept = r;
    return TUTTI_OK;
}

size_t tt_routed_even_count(const tt_routed *r, const tt_experts *e)
{
    size_t rows = tt_divide_up(r->given.ntokens * e->shape.top_k, e->layout.nranks);
    return (r->given.combines ? rows : TT_MIN(rows, r->given.ntokens)) * e->shape.hidden;
}

tt_call tt_routed_call(const tt_operation *operation)
{
    tt_call call = operation->call;
    call.extras = NULL;
    if (operation->collective == TT_ALLGATHER) {
        call.input = (void *)tt_own_choices(operation->routing);
        call.output = (void *)operation->routing->tables.choices;
    }
    return call;
}

tt_row_maps tt_routed_maps(const tt_operation *operation)
{
    const tt_routed *r = tt_operation_routed(operation);
    const tt_routed_arguments *a = &r->given;
    const tt_routing_tables *tables = &operation->routing->tables;
    const tt_experts *e = operation->routing->experts;
    uint32_t tokens = e->layout.max_tokens, k = e->layout.top_k;
    tt_row_maps maps = {
        .sides = {{{(uintptr_t)a->from[0], (uintptr_t)a->from[1]}, 0, 1, e->seat * tokens},
                  {{(uintptr_t)a->to[0], (uintptr_t)a->to[1]}, tables->places, k, 0}},
        .items = tables->items,
        .spans = tables->spans + tt_list_number(&e->layout, r->hop, false, 0) * sizeof(tt_row_span),
        .bytes = {(uint32_t)row_bytes(e, a, 0), (uint32_t)row_bytes(e, a, 1)},
        .second = (uint32_t)tt_align_up(row_bytes(e, a, 0), PART_ALIGNMENT),
        .pitch = (uint32_t)pitch_of(e, a)};
    uint64_t kept = (uintptr_t)r->rows;
    if (r->hop == TT_BACK) {
        maps.sides[0].places = tables->places;
        maps.sides[1] = (tt_row_map){{kept, 0}, 0, 1, e->seat * tokens * k};
    } else if (tt_hop_algorithm(&e->comm->selector.layout, TT_TO_NODES)) {
        maps.sides[r->hop == TT_TO_NODES] = (tt_row_map){
            {kept, kept + relayed_rows(e) * maps.second}, 0, 1, e->first_relayed * tokens};
    }
    return maps;
}
