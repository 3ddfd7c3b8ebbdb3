/* experts: a dispatch and a combine, with Tutti or with -DWITH_MPI. Rank 0 prints the median
 * seconds of each, from one barrier to the next. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EXPERTS = 256, TOP = 8, HIDDEN = 7168, TOKENS = 128, MOST_RANKS = 8, ROUNDS = 41 };

typedef struct row {
    uint16_t values[HIDDEN];
} row;

static int rank, nranks, local;
static row *tokens, *rows, *results, *out;
static int64_t choices[TOKENS][TOP];
static float weights[TOKENS][TOP];
static int32_t counts[EXPERTS];

static void must(int failed)
{
    if (failed) {
        fprintf(stderr, "experts: a call or a check failed\n");
        exit(1);
    }
}

static row *make_rows(size_t count)
{
    row *made = aligned_alloc(4096, count * sizeof(row));
    must(!made);
    return made;
}

#ifdef WITH_MPI
#include <mpi.h>

/* A token goes to a rank once. What stays on its rank is never packed, and buffers are reused. */
static row *packed, *arrived;
static MPI_Datatype row_type;
static int32_t all[MOST_RANKS][TOKENS][TOP];
static int places[MOST_RANKS][TOKENS][TOP];

static void start(void)
{
    must(MPI_Init(NULL, NULL) || MPI_Comm_rank(MPI_COMM_WORLD, &rank) ||
         MPI_Comm_size(MPI_COMM_WORLD, &nranks) ||
         MPI_Type_contiguous(sizeof(row), MPI_BYTE, &row_type) || MPI_Type_commit(&row_type));
    packed = make_rows((size_t)nranks * TOKENS * TOP);
    arrived = make_rows((size_t)nranks * TOKENS * TOP);
}

static void barrier(void)
{
    must(MPI_Barrier(MPI_COMM_WORLD));
}

static int choices_on(int source, int token, int owner)
{
    int count = 0;
    for (int j = 0; j < TOP; j++)
        count += all[source][token][j] / local == owner;
    return count;
}

static void exchange(const int *sent, const int *received, int *received_at)
{
    int sent_at[MOST_RANKS];
    for (int peer = 0; peer < nranks; peer++) {
        sent_at[peer] = peer ? sent_at[peer - 1] + sent[peer - 1] : 0;
        received_at[peer] = peer ? received_at[peer - 1] + received[peer - 1] : 0;
    }
    must(MPI_Alltoallv(packed, sent, sent_at, row_type, arrived, received, received_at, row_type,
                       MPI_COMM_WORLD));
}

static void dispatch(void)
{
    int sent[MOST_RANKS] = {0}, received[MOST_RANKS] = {0}, at[MOST_RANKS];
    for (int c = 0; c < TOKENS * TOP; c++)
        all[rank][c / TOP][c % TOP] = (int32_t)choices[c / TOP][c % TOP];
    must(MPI_Allgather(MPI_IN_PLACE, 0, MPI_INT, all, TOKENS * TOP, MPI_INT, MPI_COMM_WORLD));
    row *next = packed;
    for (int peer = 0; peer < nranks; peer++) {
        for (int t = 0; t < TOKENS && peer != rank; t++) {
            received[peer] += choices_on(peer, t, rank) > 0;
            if (choices_on(rank, t, peer) > 0) {
                memcpy(next++, &tokens[t], sizeof(row));
                sent[peer]++;
            }
        }
    }
    exchange(sent, received, at);
    memset(counts, 0, sizeof counts);
    for (int source = 0; source < nranks; source++) {
        for (int t = 0; t < TOKENS; t++) {
            if (choices_on(source, t, rank) == 0)
                continue;
            const row *token = source == rank ? &tokens[t] : &arrived[at[source]++];
            for (int j = 0; j < TOP; j++) {
                int e = all[source][t][j] - rank * local;
                if (e < 0 || e >= local)
                    continue;
                places[source][t][j] = e * nranks * TOKENS + counts[e]++;
                memcpy(&rows[places[source][t][j]], token, sizeof(row));
            }
        }
    }
}

static void weigh(row *restrict to, const row *const *from, const float *factors)
{
    for (int i = 0; i < HIDDEN; i++) {
        float sum = 0;
        for (int j = 0; j < TOP; j++) {
            uint32_t bits = (uint32_t)from[j]->values[i] << 16;
            float value;
            memcpy(&value, &bits, sizeof value);
            sum += factors[j] * value;
        }
        uint32_t bits;
        memcpy(&bits, &sum, sizeof bits);
        to->values[i] = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
}

static void combine(void)
{
    int sent[MOST_RANKS] = {0}, received[MOST_RANKS] = {0}, at[MOST_RANKS];
    row *next = packed;
    for (int peer = 0; peer < nranks; peer++) {
        for (int c = 0; c < TOKENS * TOP && peer != rank; c++) {
            received[peer] += all[rank][c / TOP][c % TOP] / local == peer;
            if (all[peer][c / TOP][c % TOP] / local == rank) {
                memcpy(next++, &results[places[peer][c / TOP][c % TOP]], sizeof(row));
                sent[peer]++;
            }
        }
    }
    exchange(sent, received, at);
    for (int t = 0; t < TOKENS; t++) {
        const row *from[TOP];
        for (int j = 0; j < TOP; j++) {
            int owner = all[rank][t][j] / local;
            from[j] = owner == rank ? &results[places[rank][t][j]] : &arrived[at[owner]++];
        }
        weigh(&out[t], from, weights[t]);
    }
}

static void stop(void)
{
    must(MPI_Finalize());
}
#else
#include <tutti.h>

static tutti_comm *comm;
static tutti_experts *experts;

static void start(void)
{
    must(tutti_comm_init_env(&comm, NULL) ||
         tutti_experts_create(comm, EXPERTS, TOP, HIDDEN, TOKENS, &experts));
    rank = tutti_comm_rank(comm);
    nranks = tutti_comm_size(comm);
}

static void barrier(void)
{
    must(tutti_barrier(comm, NULL));
}

static void dispatch(void)
{
    must(tutti_dispatch(tokens, TOKENS, TUTTI_BFLOAT16, *choices, rows, counts, experts, NULL));
}

static void combine(void)
{
    must(tutti_combine(results, *weights, out, TUTTI_BFLOAT16, experts, NULL));
}

static void stop(void)
{
    must(tutti_comm_destroy(comm));
}
#endif

static double timed(void (*call)(void))
{
    struct timespec start, end;
    barrier();
    clock_gettime(CLOCK_MONOTONIC, &start);
    call();
    barrier();
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
}

static void rewrite_tokens(unsigned short *random)
{
    for (int t = 0; t < TOKENS; t++) {
        for (int i = 0, first = (int)nrand48(random); i < HIDDEN; i++)
            tokens[t].values[i] = (uint16_t)(0x3f80 + (first / 2 + i) % 128);
        for (int j = 0; j < TOP;) {
            int same = 0;
            choices[t][j] = nrand48(random) % EXPERTS;
            weights[t][j] = 1.0f / TOP;
            while (choices[t][same] != choices[t][j])
                same++;
            j += same == j;
        }
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    start();
    must(nranks > MOST_RANKS);
    local = EXPERTS / nranks;
    tokens = make_rows(TOKENS);
    out = make_rows(TOKENS);
    rows = make_rows((size_t)EXPERTS * TOKENS);
    results = make_rows((size_t)EXPERTS * TOKENS);
    unsigned short random[3] = {1, 2, (unsigned short)rank};
    double seconds[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        rewrite_tokens(random);
        seconds[0][round] = timed(dispatch);
        for (int e = 0; e < local; e++) {
            size_t first = (size_t)e * (size_t)nranks * TOKENS;
            memcpy(&results[first], &rows[first], (size_t)counts[e] * sizeof(row));
        }
        seconds[1][round] = timed(combine);
        must(memcmp(out, tokens, TOKENS * sizeof(row)) != 0);
    }
    for (int call = 0; call < 2 && rank == 0; call++) {
        qsort(seconds[call], ROUNDS, sizeof(double), ascending);
        printf("%g\n", seconds[call][ROUNDS / 2]);
    }
    stop();
    return 0;
}
