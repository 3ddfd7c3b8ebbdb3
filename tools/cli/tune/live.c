/* Times a choice on the job that this process is a rank of. It reaches into the communicator to
 * impose one, since making a communicator for each trial would take longer than the trials. */
#include "adapters/adapter.h"
#include "call/calls.h"
#include "cli/tune/tune.h"
#include "common/report.h"

#include <math.h>
#include <string.h>

/* A trial is the fastest of some spells of calls, or a single one if a call is slow enough. */
enum { SPELLS = 3, MOST_CALLS = 200 };
#define SPELL_SECONDS 2e-3
#define STEADY_SECONDS 0.1

typedef struct job {
    tutti_comm *comm;
    tutti_comm *control; /* on the host, and never imposed on */
    tt_session *session;
    void *input, *output;
} job;

static tutti_status call(const job *j, tt_query query)
{
    size_t blocks = tt_collective_blocks(query.collective, j->comm->nranks);
    size_t count = tt_divide_up(query.bytes, blocks * sizeof(float));
    /* Rounding up must not leave the size class. */
    count -=
        count > 1 && tt_size_class(count * blocks * sizeof(float)) > tt_size_class(query.bytes);
    const void *in = j->input;
    void *out = j->output;
    switch (query.collective) {
    case TT_ALLREDUCE:
        return tutti_allreduce(in, out, count, TUTTI_FLOAT32, TUTTI_SUM, j->comm, NULL);
    case TT_REDUCE:
        return tutti_reduce(in, out, count, TUTTI_FLOAT32, TUTTI_SUM, 0, j->comm, NULL);
    case TT_BROADCAST:
        return tutti_broadcast(in, out, count, TUTTI_FLOAT32, 0, j->comm, NULL);
    case TT_ALLGATHER:
        return tutti_allgather(in, out, count, TUTTI_FLOAT32, j->comm, NULL);
    case TT_REDUCE_SCATTER:
        return tutti_reduce_scatter(in, out, count, TUTTI_FLOAT32, TUTTI_SUM, j->comm, NULL);
    case TT_ALLTOALL:
        return tutti_alltoall(in, out, count, TUTTI_FLOAT32, j->comm, NULL);
    case TT_GATHER:
        return tutti_gather(in, out, count, TUTTI_FLOAT32, 0, j->comm, NULL);
    default:
        return tutti_scatter(in, out, count, TUTTI_FLOAT32, 0, j->comm, NULL);
    }
}

static tutti_status explained(tutti_status status, tt_error *error)
{
    return status == TUTTI_OK ? status : tt_fail(error, status, "%s", tutti_last_error(NULL));
}

/* The slowest rank's time for one call. All ranks get the same figure, and so search alike. */
static tutti_status time_spell(const job *j, tt_query query, int calls, double *seconds,
                               tt_error *error)
{
    TT_TRY(explained(tutti_barrier(j->control, NULL), error));
    double began = tt_now();
    for (int i = 0; i < calls; i++)
        TT_TRY(explained(call(j, query), error));
    const char *problem = tt_session_finish(j->session, j->comm, NULL);
    if (problem)
        return tt_fail(error, TUTTI_ERR_DEVICE, "%s", problem);
    *seconds = (tt_now() - began) / calls;
    return explained(
        tutti_allreduce(seconds, seconds, 1, TUTTI_FLOAT64, TUTTI_MAX, j->control, NULL), error);
}

static tutti_status measure(void *context, tt_query query, tt_trial *trial, tt_error *error)
{
    const job *j = context;
    TT_TRY(tt_select_impose(&j->comm->selector, query, &trial->choice, error));
    memset(j->comm->calls->plans.recipes, 0, sizeof j->comm->calls->plans.recipes);
    double seconds, least;
    TT_TRY(time_spell(j, query, 1, &seconds, error)); /* which builds the plan and connects */
    TT_TRY(time_spell(j, query, 1, &least, error));
    for (int spell = 0; spell < SPELLS && least < STEADY_SECONDS; spell++) {
        int calls = (int)fmin(ceil(SPELL_SECONDS / least), MOST_CALLS);
        TT_TRY(time_spell(j, query, calls, &seconds, error));
        least = spell > 0 || calls == 1 ? fmin(least, seconds) : seconds;
    }
    trial->seconds = least;
    return TUTTI_OK;
}

/* Zeros, since what happens to be in memory may be slow to add. */
static const char *make_buffers(job *j, size_t bytes)
{
    const tt_adapter *adapter = j->session->adapter;
    void *zeros = calloc(bytes, 1);
    const char *problem = zeros ? NULL : "cannot allocate a buffer: out of memory";
    if (!problem)
        problem = adapter->allocate(j->session, bytes, &j->input);
    if (!problem)
        problem = adapter->allocate(j->session, bytes, &j->output);
    if (!problem)
        problem = adapter->upload(j->session, j->input, zeros, bytes);
    free(zeros);
    return problem;
}

static const char *join(job *j, const tt_tune_order *order)
{
    /* The table to be replaced has no say, and may not be there yet. */
    unsetenv("TUTTI_TUNING");
    tutti_config config = TUTTI_CONFIG_INIT;
    config.algorithm = "";
    config.device = tt_host_adapter.name;
    tutti_status status = tutti_comm_init_env(&j->control, &config);
    if (status != TUTTI_OK)
        return status == TUTTI_ERR_USAGE
                   ? "name a topology to simulate, or start this as the ranks of a job (try --help)"
                   : tutti_last_error(NULL);
    const char *device = order->device ? order->device : tt_setting("TUTTI_DEVICE");
    config.device = device ? device : config.device;
    const tt_adapter *adapter = tt_adapter_find(config.device);
    if (!adapter)
        return "this build has no such device; `tutti info` lists them";
    int rank = j->control->rank, nranks = j->control->nranks;
    const char *problem = adapter->open(&j->session, &config, rank);
    if (problem)
        return problem;
    tutti_id id;
    if (tutti_id_create(&id) ||
        tutti_broadcast(&id, &id, sizeof id, TUTTI_UINT8, 0, j->control, NULL) ||
        tutti_comm_init(&j->comm, &id, nranks, rank, &config))
        return tutti_last_error(NULL);
    return make_buffers(j, order->sizes[order->nsizes - 1] + (size_t)nranks * sizeof(float));
}

/* Ranks that were asked different things would try different choices, and not notice. */
static const char *compare_orders(const job *j, const tt_tune_order *order)
{
    uint64_t hash = tt_hash(TT_HASH_SEED, order->collectives, sizeof order->collectives);
    hash = tt_hash(hash, order->sizes, order->nsizes * sizeof *order->sizes);
    for (const tt_algorithm *const *entry = order->algorithms; *entry; entry++)
        hash = tt_algorithm_hash(hash, *entry);
    uint64_t ends[2] = {hash, ~hash};
    if (tutti_allreduce(ends, ends, 2, TUTTI_UINT64, TUTTI_MAX, j->control, NULL) != TUTTI_OK)
        return tutti_last_error(NULL);
    return ends[0] == ~ends[1] ? NULL : "the ranks differ in --collective, --sizes or --algorithm";
}

bool tt_tune_live(const tt_tune_order *order)
{
    job j = {0};
    const char *problem = join(&j, order);
    problem = problem ? problem : compare_orders(&j, order);
    bool done = problem ? tt_complain("%s", problem)
                        : tt_tune_all(order,
                                      (tt_tuner){measure, &j, true, j.comm->nranks,
                                                 .nnodes = j.comm->selector.layout.nnodes},
                                      j.comm->rank == 0);
    tutti_comm_destroy(j.comm);
    tutti_comm_destroy(j.control);
    if (j.input)
        j.session->adapter->release(j.session, j.input);
    if (j.output)
        j.session->adapter->release(j.session, j.output);
    if (j.session)
        j.session->adapter->close(j.session);
    return done;
}
