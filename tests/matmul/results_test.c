/* What the fused calls compute. */
#include "base/util.h"
#include "matmul/library.h"
#include "matmul/problem.h"
#include "support/random.h"
#include "support/reference.h"

#include <math.h>

TestSuite(results, .init = tt_need_openblas);

static const tutti_dtype types[] = {TUTTI_FLOAT16, TUTTI_BFLOAT16, TUTTI_FLOAT32, TUTTI_FLOAT64};

static void solve_odd_shapes(tt_rank *self)
{
    static const size_t shapes[][3] = {{1, 1, 1}, {1, 37, 19}, {2, 5, 0},    {3, 1, 64}, {17, 9, 1},
                                       {0, 4, 4}, {4, 0, 4},   {67, 33, 41}, {50, 90, 0}};
    uint64_t seed = (uint64_t)self->nranks;
    for (size_t s = 0; s < TT_LENGTH(shapes); s++)
        for (tt_fusion fusion = 0; fusion < TT_FUSIONS; fusion++)
            for (unsigned flags = 0; flags < 4; flags++)
                tt_problem_solve((tt_problem){fusion, shapes[s][0], shapes[s][1], shapes[s][2],
                                              TT_PICK(&seed, types), flags, tt_draw(&seed, 2),
                                              .seed = s},
                                 self, NULL);
}

Test(results, odd_shapes_in_one_piece)
{
    TT_RUN(solve_odd_shapes, .nranks = 1);
    TT_RUN(solve_odd_shapes, 2, .transport = "tcp");
    TT_RUN(solve_odd_shapes, .nranks = 5, TT_THREADS);
    TT_RUN(solve_odd_shapes, .nranks = 3, TT_ONE_THREAD);
}

Test(results, odd_shapes_in_panels)
{
    tt_need_topologies();
    tt_pretend_slow_machines();
    TT_RUN(solve_odd_shapes, .nranks = 2);
    TT_RUN(solve_odd_shapes, .nranks = 4, TT_THREAD_PAIRS, "mixed");
    TT_RUN(solve_odd_shapes, .nranks = 3, TT_ONE_THREAD, "tcp");
}

static void solve_each_fusion(tt_rank *self)
{
    for (tt_fusion fusion = 0; fusion < TT_FUSIONS; fusion++)
        tt_problem_solve((tt_problem){fusion, 67, 33, 41, TUTTI_FLOAT32, .biased = true}, self,
                         NULL);
}

Test(results, any_algorithm_moves_the_panels)
{
    tt_need_topologies();
    tt_pretend_slow_machines();
    static const char *const names[] = {"ring", "halving", "tree", "twoshot", "bruck", "pat"};
    for (size_t i = 0; i < TT_LENGTH(names); i++)
        TT_RUN(solve_each_fusion, 3, TT_ONE_THREAD, .algorithm = names[i]);
    TT_RUN(solve_each_fusion, 3, TT_ONE_THREAD, .reproducible = true);
}

/* Past the size of a block in each direction, and of a result that is copied. */
static void solve_large_shapes(tt_rank *self)
{
    static const tt_problem problems[] = {
        {TT_THEN_ALLREDUCE, 1100, 70, 30, TUTTI_FLOAT32, 0, .biased = true},
        {TT_THEN_ALLREDUCE, 1030, 1031, 3, TUTTI_BFLOAT16, TUTTI_TRANSPOSE_B, .biased = true},
        {TT_THEN_ALLREDUCE, 1000, 130, 700, TUTTI_FLOAT16, TUTTI_TRANSPOSE_A, .biased = false},
        {TT_THEN_SCATTER, 1101, 300, 330, TUTTI_FLOAT64, TUTTI_TRANSPOSE_A, .biased = true},
        {TT_GATHER_FIRST, 1101, 200, 300, TUTTI_FLOAT64, 0, .biased = true},
    };
    for (size_t i = 0; i < TT_LENGTH(problems); i++)
        tt_problem_solve(problems[i], self, NULL);
}

Test(results, large_shapes)
{
    TT_RUN(solve_large_shapes, .nranks = 2);
    TT_RUN(solve_large_shapes, 2, .transport = "tcp");
}

enum { RANKS = 8, ROWS = 32, WIDTH = 4096, HIDDEN = 2048, CLASSES = 16, DEPTH = 32 };

/* Uniform in [0, 0.01). */
static uint16_t *draw_matrix(uint64_t *seed, size_t count)
{
    enum { LEVELS = 4096 };
    uint16_t levels[LEVELS], *matrix = malloc(count * sizeof *matrix);
    TT_CHECK(matrix);
    for (size_t i = 0; i < LEVELS; i++)
        tt_reference_set(levels, i, TUTTI_FLOAT16, 0.01 * (double)i / LEVELS);
    for (size_t i = 0; i < count; i++)
        matrix[i] = levels[tt_draw(seed, LEVELS)];
    return matrix;
}

static void widen(double *wide, const uint16_t *matrix, size_t count)
{
    static double values[1 << 15]; /* of the codes without a sign */
    for (size_t code = values[1] > 0 ? TT_LENGTH(values) : 0; code < TT_LENGTH(values); code++)
        values[code] = tt_reference_get(&(uint16_t){(uint16_t)code}, 0, TUTTI_FLOAT16);
    for (size_t i = 0; i < count; i++)
        wide[i] = values[matrix[i]];
}

/* One layer in float16 by Tutti, and in float64 by the library alone and a plain allreduce. */
static void run_layer(tt_rank *self, uint64_t *seed, uint16_t **x, double **exact, size_t n,
                      size_t k)
{
    uint16_t *w = draw_matrix(seed, k * n), *y = malloc(ROWS * n * sizeof *y);
    double *wide = malloc(DEPTH * n * sizeof *wide), *next = calloc(ROWS * n, sizeof *next);
    TT_CHECK(y && wide && next);
    TT_OK(tutti_matmul_allreduce(*x, w, NULL, y, ROWS, n, k, TUTTI_FLOAT16, 0, self->comm, NULL));
    for (size_t l = 0; l < k; l += DEPTH) {
        widen(wide, w + l * n, DEPTH * n);
        tt_openblas_dgemm(*exact + l, k, wide, next, ROWS, n, DEPTH);
    }
    TT_OK(tutti_allreduce(next, next, ROWS * n, TUTTI_FLOAT64, TUTTI_SUM, self->comm, NULL));
    for (size_t i = 0; i < ROWS * n; i++) {
        double error = fabs(tt_reference_get(y, i, TUTTI_FLOAT16) / next[i] - 1);
        TT_CHECKF(error < 2e-3, "element %zu of %zu has a relative error of %g", i, ROWS * n,
                  error);
    }
    TT_CHECKF(tt_agree(self, tt_hash(TT_HASH_SEED, y, ROWS * n * sizeof *y)), "ranks' bits differ");
    free(w), free(wide), free(*x), free(*exact);
    *x = y;
    *exact = next;
}

static void run_two_layers(tt_rank *self)
{
    uint64_t seed = (uint64_t)self->rank << 40;
    uint16_t *x = draw_matrix(&seed, (size_t)ROWS * WIDTH);
    double *exact = malloc(sizeof *exact * ROWS * WIDTH);
    TT_CHECK(exact);
    widen(exact, x, (size_t)ROWS * WIDTH);
    run_layer(self, &seed, &x, &exact, HIDDEN, WIDTH);
    run_layer(self, &seed, &x, &exact, CLASSES, HIDDEN);
    free(x), free(exact);
}

Test(results, two_layers_in_float16_on_eight_ranks)
{
    TT_RUN(run_two_layers, .nranks = RANKS);
}

static void replay(tt_rank *self)
{
    tutti_stream *stream;
    tutti_graph *graph = NULL;
    tt_problem each[TT_FUSIONS];
    TT_OK(tutti_stream_create(&stream));
    for (tt_fusion f = 0; f < TT_FUSIONS; f++) {
        each[f] = (tt_problem){f, 67, 33, 41, types[f], f, .biased = true};
        tt_problem_set_up(&each[f], self);
    }
    /* Rank 0 replays a graph, rank 1 queues the calls, and rank 2 makes them in a group. */
    if (self->rank == 0) {
        TT_OK(tutti_graph_begin());
        for (tt_fusion f = 0; f < TT_FUSIONS; f++)
            TT_OK(tt_problem_call(&each[f], NULL));
        TT_OK(tutti_graph_end(&graph));
        tt_problem_check_untouched(each);
    }
    for (uint64_t round = 1; round <= 4; round++) {
        for (tt_fusion f = 0; f < TT_FUSIONS; f++) {
            each[f].seed = round;
            tt_problem_fill(&each[f]);
        }
        if (self->rank == 2)
            TT_OK(tutti_group_start());
        for (tt_fusion f = 0; !graph && f < TT_FUSIONS; f++)
            TT_OK(tt_problem_call(&each[f], self->rank == 1 ? stream : NULL));
        if (self->rank == 2)
            TT_OK(tutti_group_end());
        if (graph)
            TT_OK(tutti_graph_launch(graph, round % 2 ? stream : NULL));
        TT_OK(tutti_stream_wait(stream));
        for (tt_fusion f = 0; f < TT_FUSIONS; f++)
            tt_problem_check(&each[f]);
        tt_check_allreduce(self->comm, 100);
    }
    for (tt_fusion f = 0; f < TT_FUSIONS; f++)
        tt_problem_free(&each[f]);
    TT_OK(tutti_graph_destroy(graph));
    TT_OK(tutti_stream_destroy(stream));
}

Test(results, graphs_streams_and_groups_meet)
{
    TT_RUN(replay, .nranks = 3);
    tt_need_topologies();
    tt_pretend_slow_machines();
    TT_RUN(replay, 3, .transport = "mixed");
}

static void write_registered_output(tt_rank *self)
{
    tt_problem p = {TT_THEN_ALLREDUCE, 400, 300, 5, TUTTI_FLOAT32, .biased = true};
    tt_problem_set_up(&p, self);
    TT_OK(tutti_mem_register(self->comm, p.c, p.m * p.n * sizeof(float)));
    TT_OK(tt_problem_call(&p, NULL));
    TT_OK(tutti_mem_deregister(self->comm, p.c));
    tt_problem_check(&p);
    tt_problem_free(&p);
}

Test(results, the_output_may_be_registered)
{
    TT_RUN(write_registered_output, .nranks = 2);
}

enum { SIDE = 120 };

/* Two threads that share a buffer of OpenBLAS's spoil each other's products. */
static void multiply_beside_the_program(tt_rank *self)
{
    static double ones[SIDE * SIDE], twos[SIDE * SIDE], own[SIDE * SIDE], fused[SIDE * SIDE];
    for (size_t i = 0; i < TT_LENGTH(ones); i++) {
        ones[i] = 1;
        twos[i] = 2;
    }
    tutti_stream *stream;
    TT_OK(tutti_stream_create(&stream));
    for (int i = 0; i < 200; i++)
        TT_OK(tutti_matmul_allreduce(twos, twos, NULL, fused, SIDE, SIDE, SIDE, TUTTI_FLOAT64, 0,
                                     self->comm, stream));
    for (int done = 0, products = 1; !done; products++) {
        tt_openblas_dgemm(ones, SIDE, ones, own, SIDE, SIDE, SIDE);
        for (size_t i = 0; i < TT_LENGTH(own); i += 7)
            TT_CHECKF(own[i] == products * SIDE, "the program's product %d is wrong", products);
        TT_OK(tutti_stream_query(stream, &done));
    }
    TT_CHECK(fused[SIDE] == 4 * SIDE);
    TT_CHECK(!tt_openblas_is_shared_unsafely());
    TT_OK(tutti_stream_destroy(stream));
}

Test(results, the_program_may_use_openblas_meanwhile)
{
    TT_RUN(multiply_beside_the_program, .nranks = 1);
}
