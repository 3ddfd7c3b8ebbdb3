/* A program of NCCL's, as the body of a job. Its memory is the host's, or with TEST_DEVICE=cuda
 * that of a GPU for each rank. Buffers hold floats, and last as long as the process. */
#pragma once

#include "support/ranks.h"

#include <criterion/criterion.h>
#include <nccl.h>

#ifdef NVIDIA_HEADER /* of release 2.28, which lacks these */
ncclResult_t ncclCommGetUniqueId(ncclComm_t comm, ncclUniqueId *id);
ncclResult_t ncclCommGrow(ncclComm_t comm, int nranks, const ncclUniqueId *id, int rank,
                          ncclComm_t *child, ncclConfig_t *config);
typedef struct {
    int opCnt, peer, sigIdx, ctx;
} ncclWaitSignalDesc_t;
ncclResult_t ncclPutSignal(const void *send, size_t count, ncclDataType_t type, int peer,
                           ncclWindow_t window, size_t offset, int index, int context,
                           unsigned flags, ncclComm_t comm, cudaStream_t stream);
ncclResult_t ncclSignal(int peer, int index, int context, unsigned flags, ncclComm_t comm,
                        cudaStream_t stream);
ncclResult_t ncclWaitSignal(int count, ncclWaitSignalDesc_t *signals, ncclComm_t comm,
                            cudaStream_t stream);
#endif

bool on_gpu(void);

#define RUN(body, ...)                                                                             \
    TT_RUN(body, .unjoined = true, .device = on_gpu() ? "cuda" : NULL, __VA_ARGS__)

/* The last error's text must hold `words`. */
void check_result(const char *file, int line, ncclResult_t result, ncclResult_t expected,
                  const char *words);
#define GIVES(call, expected, words) check_result(__FILE__, __LINE__, call, expected, words)
#define OK(call) GIVES(call, ncclSuccess, "")

/* Makes the rank's GPU this thread's, as cudaSetDevice does. */
void set_device(const tt_rank *rank);
/* Sets the device, and gives all ranks one id from ncclGetUniqueId. */
ncclUniqueId share_id(tt_rank *self);
ncclComm_t join(tt_rank *self);
/* Polls until the communicator is no longer in progress. */
ncclResult_t settle(ncclComm_t comm);

cudaStream_t make_stream(tt_rank *rank);
void drain(tt_rank *rank, cudaStream_t stream);

/* Element i is, or must be, first + i * step. */
float *make_buffer(tt_rank *rank, size_t count, float first, float step);
void fill(tt_rank *rank, float *buffer, size_t count, float first, float step);
void expect_at(const char *file, int line, tt_rank *rank, const float *buffer, size_t count,
               float first, float step);
#define EXPECT(...) expect_at(__FILE__, __LINE__, __VA_ARGS__)

/* An allreduce whose result is checked. */
void check_allreduce(tt_rank *rank, ncclComm_t comm);
