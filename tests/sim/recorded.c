/* A program to record: one call of each sort on four ranks, or "uneven" calls, or as many barriers
 * as it is told. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <tutti.h>

static _Alignas(4) char sent[2000000], received[2000000];

static void check(tutti_status status)
{
    if (status == TUTTI_OK)
        return;
    fprintf(stderr, "%s\n", tutti_last_error(NULL));
    exit(EXIT_FAILURE);
}

static void call_each_sort(tutti_comm *world)
{
    static const size_t counts[] = {1, 2, 3, 4};
    int rank = tutti_comm_rank(world);
    tutti_comm *across;
    tutti_stream *stream;
    check(tutti_comm_split(world, rank % 2, -rank, &across));
    check(tutti_broadcast(sent, received, 1000000, TUTTI_UINT8, 1, across, NULL));
    nanosleep(&(struct timespec){0, 20000000}, NULL);
    check(tutti_group_start());
    check(tutti_send(sent, sizeof sent, TUTTI_UINT8, (rank + 1) % 4, world, NULL));
    check(tutti_recv(received, sizeof received, TUTTI_UINT8, (rank + 3) % 4, world, NULL));
    check(tutti_group_end());
    check(tutti_stream_create(&stream));
    check(tutti_allgatherv(sent, received, counts, NULL, TUTTI_INT32, world, stream));
    check(tutti_stream_destroy(stream));
    check(tutti_comm_destroy(across));
}

/* Rank 0 has a megabyte each for ranks 1 and 2. Then rank 2 scatters to ranks 0 and 3. */
static void call_unevenly(tutti_comm *world)
{
    int rank = tutti_comm_rank(world);
    size_t out[4] = {0}, in[4] = {0}, blocks[] = {500000, 0, 0, 250000};
    out[1] = out[2] = rank == 0 ? 1000000 : 0;
    in[0] = rank == 1 || rank == 2 ? 1000000 : 0;
    check(tutti_alltoallv(sent, out, NULL, received, in, NULL, TUTTI_UINT8, world, NULL));
    check(tutti_scatterv(sent, blocks, NULL, received, blocks[rank], TUTTI_UINT8, 2, world, NULL));
}

int main(int argc, char **argv)
{
    tutti_comm *world;
    check(tutti_comm_init_env(&world, NULL));
    if (argc == 1)
        call_each_sort(world);
    else if (strcmp(argv[1], "uneven") == 0)
        call_unevenly(world);
    for (long left = argc == 1 ? 1 : strtol(argv[1], NULL, 10); left > 0; left--)
        check(tutti_barrier(world, NULL));
    check(tutti_comm_destroy(world));
    return EXIT_SUCCESS;
}
