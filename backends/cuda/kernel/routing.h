/* The jobs of ports/rows.h. They do nothing once a kernel has given up. */
#pragma once

#include "arithmetic/arithmetic.h"
#include "cuda/kernel/access.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define TT_EACH_IN_GRID(i, count)                                                                  \
    TT_ROLLED                                                                                      \
    for (uint64_t i = (uint64_t)tt_block() * TT_BLOCK + tt_thread(); i < (count);                  \
         i += (uint64_t)tt_blocks() * TT_BLOCK)
/* NOLINTEND(bugprone-macro-parentheses) */

TT_INLINE uint32_t tt_word_at(tt_address words, uint64_t i)
{
    return tt_load_word(words + 4 * i);
}

TT_INLINE tt_address tt_choices_of(const tt_row_job *job, uint32_t rank)
{
    return job->tables.choices + 4 * (uint64_t)rank * job->layout.max_tokens * job->layout.top_k;
}

/* ---- Choices ---- */

TT_INLINE uint64_t tt_given_choice(const tt_row_job *job, uint64_t c)
{
    return tt_join(tt_word_at(job->given, 2 * c), tt_word_at(job->given, 2 * c + 1));
}

/* The launch that follows then holds its stream, and the proxy says why. */
TT_OUTLINE void tt_refuse_choice(const tt_cuda_routing *routing, uint64_t token, uint64_t expert)
{
    if (tt_exchange(routing->spoilt, 1))
        return;
    tt_store_relaxed(routing->refusal + 8, token);
    tt_store_relaxed(routing->refusal + 16, expert);
    tt_store_release(routing->refusal,
                     (uint64_t)routing->job.layout.nranks * routing->job.layout.local_experts);
}

TT_INLINE void tt_check_choices(const tt_cuda_routing *routing)
{
    const tt_row_job *job = &routing->job;
    uint32_t k = job->layout.top_k;
    TT_EACH_IN_GRID(c, (uint64_t)job->layout.max_tokens * k)
    {
        uint64_t expert = c < (uint64_t)job->ntokens * k ? tt_given_choice(job, c) : UINT64_MAX;
        bool bad = expert >= (uint64_t)job->layout.nranks * job->layout.local_experts;
        TT_EACH (earlier, 1, expert == UINT64_MAX ? 0 : c % k + 1, 1)
            bad |= tt_given_choice(job, c - earlier) == expert;
        if (bad && expert != UINT64_MAX)
            tt_refuse_choice(routing, c / k, expert);
        tt_store_word(tt_choices_of(job, job->layout.rank) + 4 * c, (uint32_t)expert);
    }
}

/* ---- Lists. A block makes one. Each thread counts what is listed in a run of the candidates,
 * learns how many come before that, and goes through the run again. ---- */

typedef struct tt_cuda_tally {
    uint32_t threads[TT_BLOCK], warps[TT_WARPS];
} tt_cuda_tally;

TT_INLINE uint32_t tt_count_before(tt_cuda_tally *tally, uint32_t count)
{
    uint32_t warp = tt_thread() / TT_WARP, before = 0;
    tally->threads[tt_thread()] = count;
    tt_barrier();
    TT_EACH (t, warp * TT_WARP, tt_thread(), 1)
        before += tally->threads[t];
    if (tt_thread() % TT_WARP == TT_WARP - 1)
        tally->warps[warp] = before + count;
    tt_barrier();
    TT_EACH (w, 0, warp, 1)
        before += tally->warps[w];
    return before;
}

/* After the lists of the layout, each local expert has one of its choices, by rank. */
enum { TT_CHOICES_OF_EXPERT = TT_CHOICES_OF_RANK + 1 };

TT_INLINE tt_row_list tt_list_of_block(const tt_expert_layout *layout)
{
    tt_row_list list = {TT_CHOICES_OF_EXPERT,
                        tt_block() - layout->nlists,
                        0,
                        layout->nranks,
                        0,
                        layout->nranks * layout->max_tokens};
    if (tt_block() >= layout->nlists) {
        list.start = list.target * list.capacity;
        list.target += layout->rank * layout->local_experts;
        return list;
    }
    tt_address at = layout->lists + tt_block() * sizeof list;
    tt_row_list stored = {tt_word_at(at, 0), tt_word_at(at, 1), tt_word_at(at, 2),
                          tt_word_at(at, 3), tt_word_at(at, 4), tt_word_at(at, 5)};
    return stored;
}

TT_INLINE bool tt_is_listed(const tt_expert_layout *layout, const tt_row_list *list,
                            uint32_t expert)
{
    uint32_t local = layout->local_experts;
    if (list->kind == TT_CHOICES_OF_EXPERT)
        return expert == list->target;
    if (list->kind != TT_TOKENS_FOR_NODE)
        return expert - list->target * local < local;
    return expert < local * layout->nranks &&
           tt_word_at(layout->nodes, expert / local) == list->target;
}

/* Goes through tokens of the list's sources, with `count` entries before them, and returns the
 * count after them. A choice for another rank gets its lack of a place from the list that sends
 * back. */
TT_INLINE uint32_t tt_list_tokens(const tt_row_job *job, const tt_row_list *list, uint32_t first,
                                  uint32_t end, uint32_t count, bool writes)
{
    const tt_expert_layout *layout = &job->layout;
    uint32_t k = layout->top_k;
    bool of_expert = list->kind == TT_CHOICES_OF_EXPERT;
    bool of_tokens = !of_expert && list->kind != TT_CHOICES_OF_RANK;
    TT_EACH (i, first, end, 1) {
        uint32_t source = list->first_seat + i / layout->max_tokens, t = i % layout->max_tokens;
        uint32_t seat = of_expert ? tt_word_at(layout->seats, source) : source;
        uint32_t token = seat * layout->max_tokens + t;
        tt_address choices = tt_choices_of(job, tt_word_at(layout->ranks, seat));
        TT_EACH (j, 0, k, 1) {
            tt_address place = job->tables.places + 4 * ((uint64_t)token * k + j);
            bool listed = tt_is_listed(layout, list, tt_word_at(choices, (uint64_t)t * k + j));
            bool fits = count < list->capacity;
            if (writes && !listed && list->kind == TT_CHOICES_OF_RANK &&
                list->target == layout->rank)
                tt_store_word(place, TT_NO_ROW);
            else if (writes && listed && of_expert)
                tt_store_word(place, fits ? list->start + count : TT_NO_ROW);
            else if (writes && listed && fits)
                tt_store_word(job->tables.items + 4 * ((uint64_t)list->start + count),
                              of_tokens ? token : token * k + j);
            count += listed;
            if (listed && of_tokens)
                break;
        }
    }
    return count;
}

TT_INLINE void tt_make_list(const tt_row_job *job, tt_cuda_tally *tally)
{
    tt_row_list list = tt_list_of_block(&job->layout);
    uint32_t tokens = list.nseats * job->layout.max_tokens;
    uint32_t share = (tokens + TT_BLOCK - 1) / TT_BLOCK, first = tt_thread() * share;
    uint32_t end = (uint32_t)tt_least(first + share, tokens), count = 0;
    TT_EACH (writes, 0, 2, 1) {
        count = tt_list_tokens(job, &list, first, end, count, writes);
        if (!writes)
            count = tt_count_before(tally, count);
    }
    if (tt_thread() != TT_BLOCK - 1)
        return;
    tt_packet span = {{list.start, 0, (uint32_t)tt_least(count, list.capacity), 0}};
    if (list.kind == TT_CHOICES_OF_EXPERT)
        tt_store_word(job->result + 4 * (uint64_t)(tt_block() - job->layout.nlists), span.words[2]);
    else
        tt_store_packet(job->tables.spans + tt_block() * sizeof span, span);
}

/* ---- Weighing. A thread takes one packet of a token's result. ---- */

TT_INLINE tt_value tt_element_in(tt_packet packet, uint32_t width, uint32_t e)
{
    uint32_t word = e * width / 4;
    return width == 8 ? tt_join(packet.words[word], packet.words[word + 1])
                      : packet.words[word] >> e * width % 4 * 8;
}

TT_INLINE tt_packet tt_weigh_packet(tutti_dtype dtype, const tt_row_job *job, uint64_t token,
                                    uint32_t at, uint32_t bytes)
{
    uint32_t width = tt_element_bytes(dtype);
    tt_value sums[16] = {0};
    TT_EACH (j, 0, job->layout.top_k, 1) {
        uint64_t c = token * job->layout.top_k + j;
        if (tt_word_at(tt_choices_of(job, job->layout.rank), c) == UINT32_MAX)
            continue;
        tt_address from = job->rows + c * bytes + at;
        tt_packet packet = from % 16 == 0 && at + 16 <= bytes ? tt_load_packet(from)
                                                              : tt_load_awkward(from, bytes - at);
        tt_value weight = tt_word_at(job->given, c);
        if (dtype == TUTTI_FLOAT64)
            weight = tt_as_value(tt_as_float((tt_word)weight));
        TT_UNROLL
        for (uint32_t e = 0; e < 16 / width; e++) {
            tt_value value = tt_element_decode(dtype, tt_element_in(packet, width, e));
            value = tt_element_combine(dtype, TUTTI_PROD, value, weight);
            sums[e] = tt_element_combine(dtype, TUTTI_SUM, sums[e], value);
        }
    }
    tt_packet result = {{0, 0, 0, 0}};
    TT_UNROLL
    for (uint32_t e = 0; e < 16 / width; e++) {
        tt_value code = tt_element_encode(dtype, sums[e]);
        result.words[e * width / 4] |= (uint32_t)code << e * width % 4 * 8;
        if (width == 8)
            result.words[2 * e + 1] = (uint32_t)(code >> 32);
    }
    return result;
}

TT_INLINE void tt_weigh_as(tutti_dtype dtype, const tt_row_job *job)
{
    uint32_t bytes = job->hidden * tt_element_bytes(dtype), packets = (bytes + 15) / 16;
    TT_EACH_IN_GRID(i, job->dtype == dtype ? (uint64_t)job->ntokens * packets : 0)
    {
        uint32_t at = (uint32_t)(i % packets) * 16;
        tt_packet packet = tt_weigh_packet(dtype, job, i / packets, at, bytes);
        tt_address to = job->result + i / packets * bytes + at;
        if (to % 16 == 0 && at + 16 <= bytes)
            tt_store_packet(to, packet);
        else
            tt_store_awkward(to, bytes - at, packet);
    }
}

TT_INLINE void tt_route(const tt_cuda_routing *routing, tt_cuda_tally *tally)
{
    const tt_row_job *job = &routing->job;
    if (tt_load_relaxed(routing->spoilt))
        return;
    if (job->task == TT_CHECK_CHOICES) {
        tt_check_choices(routing);
    } else if (job->task == TT_MAKE_LISTS) {
        tt_make_list(job, tally);
    } else {
        tt_weigh_as(TUTTI_BFLOAT16, job);
        tt_weigh_as(TUTTI_FLOAT16, job);
        tt_weigh_as(TUTTI_FLOAT32, job);
        tt_weigh_as(TUTTI_FLOAT64, job);
        tt_weigh_as(TUTTI_FLOAT8_E4M3, job);
        tt_weigh_as(TUTTI_FLOAT8_E5M2, job);
    }
}
