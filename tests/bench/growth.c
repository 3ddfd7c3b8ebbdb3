/* growth CASE COUNT: one measurement for growth.py, which rank 0 prints. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <tutti.h>
#include <unistd.h>

static tutti_comm *world;

static void must(int failed)
{
    if (failed) {
        fprintf(stderr, "growth: %s\n",
                *tutti_last_error(NULL) ? tutti_last_error(NULL) : "a check failed");
        exit(1);
    }
}

static void *zeros(size_t count, size_t bytes)
{
    void *made = calloc(count, bytes);
    must(!made);
    return made;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double start(void)
{
    must(tutti_barrier(world, NULL));
    return now();
}

static void use(tutti_comm *comm, size_t count)
{
    int *data = zeros(count, sizeof *data);
    data[count - 1] = 1;
    must(tutti_allreduce(data, data, count, TUTTI_INT32, TUTTI_SUM, comm, NULL));
    must(data[count - 1] != tutti_comm_size(comm));
    free(data);
}

/* How many children could be made, and then used for a small and a large call, with all alive. */
static double communicators(size_t most)
{
    tutti_comm **children = zeros(most, sizeof(tutti_comm *));
    size_t count = 0;
    while (count < most && tutti_comm_split(world, 0, 0, &children[count]) == TUTTI_OK)
        count++;
    for (size_t i = 0; i < count; i++) {
        use(children[i], 1);
        use(children[i], 1 << 18);
    }
    for (size_t i = 0; i < count; i++)
        must(tutti_comm_destroy(children[i]));
    free(children);
    return (double)count;
}

static double split(size_t count)
{
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        tutti_comm *child;
        seconds -= start();
        must(tutti_comm_split(world, 0, 0, &child));
        use(child, 1);
        seconds += now();
        must(tutti_comm_destroy(child));
    }
    return seconds / (double)count;
}

/* The last rank joins the others, or with `afresh` all make a communicator anew. */
static double join(size_t count, int afresh)
{
    int rank = tutti_comm_rank(world), n = tutti_comm_size(world), is_new = rank == n - 1;
    tutti_comm *members;
    must(tutti_comm_split(world, is_new ? -1 : 0, 0, &members));
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        tutti_id id;
        tutti_comm *whole;
        must(rank == 0 && tutti_id_create(&id));
        must(tutti_broadcast(&id, &id, sizeof id, TUTTI_UINT8, 0, world, NULL));
        seconds -= start();
        if (afresh)
            must(tutti_comm_init(&whole, &id, n, rank, NULL));
        else
            must(tutti_comm_grow(members, rank == 0 || is_new ? &id : NULL, n, is_new ? rank : -1,
                                 NULL, &whole));
        use(whole, 1);
        seconds += now();
        must(tutti_comm_destroy(whole));
    }
    must(tutti_comm_destroy(members));
    return seconds / (double)count;
}

static double grow(size_t count)
{
    return join(count, 0);
}

static double init(size_t count)
{
    return join(count, 1);
}

/* In bytes, once every rank has heard from every other. */
static double space(size_t count)
{
    size_t all = count * (size_t)tutti_comm_size(world);
    int *data = zeros(2 * all, sizeof *data);
    must(tutti_alltoall(data, data + all, count, TUTTI_INT32, world, NULL));
    use(world, count);
    free(data);
    char line[200];
    FILE *file = fopen("/proc/self/statm", "r");
    must(!file || !fgets(line, sizeof line, file));
    fclose(file);
    return strtod(line, NULL) * (double)sysconf(_SC_PAGESIZE);
}

typedef enum group_kind { CALLS, SENDS, STREAMS } group_kind;

static double group(size_t count, group_kind kind)
{
    int *data = zeros(2 * count, sizeof *data), rank = tutti_comm_rank(world),
        n = tutti_comm_size(world);
    tutti_stream **queues = zeros(count, sizeof(tutti_stream *));
    for (size_t i = 0; i < count; i++)
        data[i] = (int)i;
    double seconds = -start();
    for (size_t i = 0; kind == STREAMS && i < count; i++)
        must(tutti_stream_create(&queues[i]));
    must(tutti_group_start());
    for (size_t i = 0; i < count; i++) {
        int *in = data + i, *out = data + count + i;
        if (kind == SENDS)
            must(tutti_send(in, 1, TUTTI_INT32, (rank + 1) % n, world, NULL) ||
                 tutti_recv(out, 1, TUTTI_INT32, (rank + n - 1) % n, world, NULL));
        else
            must(tutti_allreduce(in, out, 1, TUTTI_INT32, TUTTI_MAX, world, queues[i]));
    }
    must(tutti_group_end());
    for (size_t i = 0; kind == STREAMS && i < count; i++)
        must(tutti_stream_destroy(queues[i]));
    seconds += now();
    must(memcmp(data, data + count, count * sizeof *data) != 0);
    free(queues);
    free(data);
    return seconds;
}

static double calls(size_t count)
{
    return group(count, CALLS);
}

static double sends(size_t count)
{
    return group(count, SENDS);
}

static double streams(size_t count)
{
    return group(count, STREAMS);
}

static double registrations(size_t count)
{
    enum { BYTES = 64 << 10 };
    char **buffers = zeros(count, sizeof(char *));
    for (size_t i = 0; i < count; i++)
        buffers[i] = memset(zeros(BYTES, 1), 1, BYTES);
    double seconds = -start();
    for (size_t i = 0; i < count; i++)
        must(tutti_mem_register(world, buffers[i], BYTES));
    seconds += now();
    for (size_t i = 0; i < count; i++) {
        must(tutti_mem_deregister(world, buffers[i]));
        free(buffers[i]);
    }
    free(buffers);
    return seconds;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*measure)(size_t count);
    } cases[] = {{"communicators", communicators},
                 {"split", split},
                 {"grow", grow},
                 {"init", init},
                 {"space", space},
                 {"calls", calls},
                 {"sends", sends},
                 {"streams", streams},
                 {"registrations", registrations}};
    for (size_t i = 0; argc == 3 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        must(tutti_comm_init_env(&world, NULL));
        use(world, 1);
        double result = cases[i].measure(strtoul(argv[2], NULL, 10));
        if (tutti_comm_rank(world) == 0)
            printf("%g\n", result);
        return tutti_comm_destroy(world) != TUTTI_OK;
    }
    fputs("Usage: growth CASE COUNT\n", stderr);
    return 2;
}
