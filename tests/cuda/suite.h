/* The CUDA suite. It is a plain program, so that it needs nothing more on a machine with a GPU,
 * and it runs on whichever libcuda.so.1 it finds. */
#pragma once

#include "cuda/driver.h"
#include "standin/tallies.h"
#include "support/trial.h"

/* Returns NULL, what went wrong, or SKIP and why it cannot run. */
typedef const char *scenario_fn(void);

typedef struct scenario {
    const char *name;
    scenario_fn *run;
} scenario;

#define SKIP "skipped: "

/* Each ends with a NULL name. */
extern const scenario call_scenarios[], stream_scenarios[], failure_scenarios[], hold_scenarios[],
    launch_scenarios[], memory_scenarios[], network_scenarios[], planted_scenarios[],
    matmul_scenarios[], expert_scenarios[], window_scenarios[];

extern int ngpus;
extern bool on_standin;

#define NEED_GPUS(count)                                                                           \
    if (ngpus < (count))                                                                           \
    return SKIP "it needs " #count " GPUs"
#define NEED_STANDIN                                                                               \
    if (!on_standin)                                                                               \
    return SKIP "only the stand-in driver can stage it"

/* Returns from the scenario if the job fails. */
#define RUN(body, ...)                                                                             \
    do {                                                                                           \
        const char *job_failure = tt_job_run((tt_job){__VA_ARGS__}, body);                         \
        if (job_failure)                                                                           \
            return job_failure;                                                                    \
    } while (0)

/* ---- Inside a body. Buffers hold 32-bit words, and last as long as the process. ---- */

#define CU(call) TT_CHECKF((call) == CUDA_SUCCESS, "the driver refused %s", #call)
#define FROM_DRIVER(name, version) ((PFN_##name##_v##version)tt_cuda_find(#name, version))

uint32_t *make_buffer(tt_rank *rank, size_t count);
void *make_stream(tt_rank *rank);
/* Word i becomes, or must be, (i + 1) * factor. */
void fill(tt_rank *rank, uint32_t *buffer, size_t count, uint32_t factor);
void expect(tt_rank *rank, const uint32_t *buffer, size_t count, uint32_t factor);
void finish(tt_rank *rank, void *stream);
/* What factors of rank + 1 add up to. */
uint32_t total(const tt_rank *rank);

/* Captures a stream's calls as a graph. The stream's context stays current. */
void begin_capture(CUstream stream);
CUgraphExec end_capture(CUstream stream);

/* probes.c */
standin_tallies tallies(void);
/* A command that follows a stream's work so far, as an optimiser would. */
uint32_t *mark_after(tt_rank *rank, void *stream);
bool is_reached(tt_rank *rank, const uint32_t *mark);
void await_failure(tutti_comm *comm);
/* A communicator of the same ranks, by an init of its own. */
tutti_comm *make_another(tt_rank *rank);
void sum_and_check(tt_rank *rank, tutti_comm *comm, uint32_t *buffer, size_t count, void *stream);

/* Rank 0 replays a graph, while the others make its calls one by one. */
void replay_beside_calls(tt_rank *self);
