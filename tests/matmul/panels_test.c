/* How calls are cut, and that panels do overlap. */
#include "call/calls.h"
#include "host/blas.h"
#include "matmul/library.h"
#include "matmul/problem.h"
#include "support/reference.h"

#include <math.h>
#include <string.h>

static tt_panels cut(const tt_rank *self, tt_collective collective, size_t m, size_t n, size_t k)
{
    tt_shape shape = {collective, m, n, k, TUTTI_FLOAT32};
    return tt_panels_cut(&self->comm->panel_costs, &shape, self->nranks);
}

static void cut_for_shared_memory(tt_rank *self)
{
    for (size_t m = 1; m <= 4096; m *= 2) {
        TT_CHECK(cut(self, TT_ALLREDUCE, m, 4096, 4096).count == 1);
        tt_panels p = cut(self, TT_REDUCE_SCATTER, m, 4096, 4096);
        TT_CHECK(!p.overlaps && (p.count == 1 || p.rows * p.strips >= 512));
        TT_CHECK(p.rows * p.strips <= 1700);
    }
}

static void cut_for_a_network(tt_rank *self)
{
    for (size_t m = 1; m <= 32; m *= 2)
        TT_CHECK(cut(self, TT_ALLREDUCE, m, 4096, 4096).count == 1);
    TT_CHECK(cut(self, TT_ALLREDUCE, 4096, 16, 16).count == 1);
    tt_panels p = cut(self, TT_ALLREDUCE, 4096, 2048, 2048);
    TT_CHECK(p.overlaps && p.count >= 8 && p.rows >= 128);
}

Test(panels, are_cut_only_where_that_pays)
{
    TT_RUN(cut_for_shared_memory, .nranks = 2);
    TT_RUN(cut_for_a_network, 2, .transport = "tcp");
}

static void measure_memory(tt_rank *self)
{
    enum { M = 4096, N = 384, K = 128 };
    const tt_fused_space *space = &self->comm->calls->fused;
    for (tt_fusion fusion = 0; fusion <= TT_THEN_SCATTER; fusion++) {
        tt_problem_solve((tt_problem){fusion, M, N, K, .dtype = TUTTI_FLOAT32}, self, NULL);
        size_t extra = space->slots[0].bytes + space->slots[1].bytes + space->stage.bytes;
        TT_CHECKF(extra <= (fusion == TT_THEN_ALLREDUCE ? 0 : sizeof(float) * M * N),
                  "%zu bytes of panels", extra);
    }
}

Test(panels, take_less_memory_than_the_product, .init = tt_need_openblas)
{
    TT_RUN(measure_memory, .nranks = 2);
    TT_RUN(measure_memory, 2, .transport = "tcp");
}

static tt_rank *watched;
static int gemms;

/* The third collective is the second panel's, and so the first panel has moved. */
static void wait_for_a_panel_to_move(void)
{
    tt_doing("waiting, inside a matmul, for a panel to move");
    while (++gemms == 3 && watched->comm->history.calls < 3) {
        gemms--;
        tt_sleep(1e-3);
    }
}

static void overlap(tt_rank *self)
{
    watched = self;
    tt_problem p = {TT_THEN_ALLREDUCE, 256, 32, 32, .dtype = TUTTI_FLOAT32};
    tt_problem_set_up(&p, self);
    TT_OK(tt_problem_call(&p, NULL));
    TT_CHECKF(gemms >= 3, "only %d panels", gemms);
    tt_problem_check(&p);
    tt_problem_free(&p);
}

/* Rank 1 makes no panel until rank 0 has begun its third, which so cannot follow a collective. */
static void hold_rank_1_back(void)
{
    if (watched->rank == 1 && gemms == 0)
        tt_await_signals(1);
    if (watched->rank == 0 && gemms == 2)
        tt_signal();
    wait_for_a_panel_to_move();
}

Test(panels, move_while_a_later_one_is_multiplied, .init = tt_need_openblas)
{
    tt_need_topologies();
    tt_pretend_slow_machines();
    tt_before_sgemm = hold_rank_1_back;
    TT_RUN(overlap, 2, .transport = "tcp");
}

static void outlast_the_timeout(void)
{
    if (++gemms == 2)
        tt_sleep(2.5);
}

Test(panels, a_long_matmul_is_no_stall, .init = tt_need_openblas)
{
    tt_need_topologies();
    tt_pretend_slow_machines();
    tt_before_sgemm = outlast_the_timeout;
    TT_RUN(overlap, 2, .timeout = 2);
}

static void check_converter(const tt_host_converter *converter, tutti_dtype dtype)
{
    enum { CODES = 1 << 16 };
    static uint16_t codes[CODES], narrowed[CODES];
    static float wide[CODES];
    for (size_t i = 0; i < CODES; i++)
        codes[i] = (uint16_t)i;
    converter->widen(wide + 3, codes + 3, CODES - 3, dtype);
    converter->widen(wide, codes, 3, dtype);
    for (size_t i = 0; i < CODES; i++) {
        double expected = tt_reference_get(codes, i, dtype);
        if (wide[i] != expected && !(isnan(wide[i]) && isnan(expected)))
            cr_assert_fail("code %#zx widens to %g", i, wide[i]);
    }
    /* Ties, and their neighbours. */
    for (uint32_t nudge = 0; nudge < 3; nudge++) {
        for (size_t i = 0; i < CODES; i++) {
            float exact = (float)tt_reference_get(codes, i, dtype);
            uint32_t bits;
            memcpy(&bits, &exact, sizeof bits);
            bits += (dtype == TUTTI_FLOAT16 ? 0x0fffU : 0x7fffU) + nudge;
            memcpy(&wide[i], &bits, sizeof bits);
        }
        converter->narrow(narrowed, wide, CODES - 1, dtype);
        for (size_t i = 0; i < CODES - 1; i++) {
            uint16_t expected;
            tt_reference_set(&expected, 0, dtype, wide[i]);
            if (isnan(wide[i]) ? !isnan(tt_reference_get(narrowed, i, dtype))
                               : narrowed[i] != expected)
                cr_assert_fail("%a narrows to %#x, not %#x", wide[i], narrowed[i], expected);
        }
    }
}

Test(conversion, rounds_to_nearest_even_on_each_path)
{
    const tt_host_converter *converters[] = {&tt_host_portable_converter, tt_host_best_converter()};
    for (size_t i = 0; i < 2; i++) {
        check_converter(converters[i], TUTTI_FLOAT16);
        check_converter(converters[i], TUTTI_BFLOAT16);
    }
}
