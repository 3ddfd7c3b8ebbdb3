/* windows read|unread BYTES...: two ranks hand a rewritten buffer back and forth through windows,
 * with Tutti or with -DWITH_MPI. Rank 0 prints the seconds of one direction for each size. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank;
static char *memory; /* the window's */
static int reads;    /* all that arrives, and not just its ends */

static void must(int failed)
{
    if (failed) {
        fprintf(stderr, "windows: a call or a check failed\n");
        exit(1);
    }
}

#ifdef WITH_MPI
#include <mpi.h>

static MPI_Win window;
static size_t flag_at;
static long sent, taken;

static void open_window(size_t bytes)
{
    must(MPI_Init(NULL, NULL) || MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    flag_at = (bytes + 127) / 128 * 128;
    must(MPI_Win_allocate((MPI_Aint)flag_at + 128, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                          &window));
    memset(memory, 0, flag_at + 128);
    must(MPI_Barrier(MPI_COMM_WORLD) || MPI_Win_lock_all(MPI_MODE_NOCHECK, window));
}

static void hand_over(const char *data, size_t bytes)
{
    int peer = 1 - rank;
    sent++;
    must(MPI_Put(data, (int)bytes, MPI_BYTE, peer, 0, (int)bytes, MPI_BYTE, window) ||
         MPI_Win_flush(peer, window) ||
         MPI_Put(&sent, 1, MPI_LONG, peer, (MPI_Aint)flag_at, 1, MPI_LONG, window) ||
         MPI_Win_flush(peer, window));
}

/* Some MPIs move a put only while its target is in a call. */
static void await(void)
{
    taken++;
    for (int looks = 1, any; *(_Atomic long *)(memory + flag_at) < taken; looks++)
        if (looks % 64 == 0)
            must(MPI_Iprobe(1 - rank, 0, MPI_COMM_WORLD, &any, MPI_STATUS_IGNORE));
}

static void close_window(void)
{
    must(MPI_Win_unlock_all(window) || MPI_Win_free(&window) || MPI_Finalize());
}
#else
#include <tutti.h>

static tutti_comm *comm;
static tutti_window *window;

static void open_window(size_t bytes)
{
    must(tutti_comm_init_env(&comm, NULL) || tutti_mem_alloc(comm, bytes, (void **)&memory) ||
         tutti_window_create(comm, memory, bytes, &window));
    rank = tutti_comm_rank(comm);
}

static void hand_over(const char *data, size_t bytes)
{
    must(tutti_put(data, bytes, TUTTI_UINT8, 1 - rank, window, 0, comm, NULL) ||
         tutti_signal(1 - rank, comm, NULL));
}

static void await(void)
{
    must(tutti_wait_signal(1 - rank, 1, comm, NULL));
}

static void close_window(void)
{
    must(tutti_window_destroy(window) || tutti_comm_destroy(comm));
}
#endif

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A rank rewrites its buffer once it has had the other's, as if it had computed on that. */
static double measure(char *data, size_t bytes, size_t rounds)
{
    double start = now();
    for (size_t turn = 0; turn < 2 * rounds; turn++) {
        char mark = (char)(turn % 100 + 1);
        if (turn % 2 == (size_t)rank) {
            hand_over(memset(data, mark, bytes), bytes);
        } else {
            await();
            must(memory[0] != mark || memory[bytes - 1] != mark);
            must(reads && memchr(memory, 0, bytes));
        }
    }
    return (now() - start) / (double)(2 * rounds);
}

int main(int argc, char **argv)
{
    size_t largest = strtoul(argv[argc - 1], NULL, 10);
    char *data = malloc(largest);
    must(argc < 3 || !data);
    reads = strcmp(argv[1], "read") == 0;
    open_window(largest);
    for (int i = 2; i < argc; i++) {
        size_t bytes = strtoul(argv[i], NULL, 10), rounds = 3 + (200 << 20) / (bytes + 8192);
        measure(data, bytes, 1 + rounds / 4);
        double seconds = measure(data, bytes, rounds);
        if (rank == 0)
            printf("%g\n", seconds);
    }
    close_window();
    free(data);
    return 0;
}
