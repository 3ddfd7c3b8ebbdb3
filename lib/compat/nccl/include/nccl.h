/* The interface of NCCL 2.28, as Tutti's libnccl.so.2 offers it. It needs no CUDA header. Programs
 * that were compiled against NVIDIA's own run as they are. docs/nccl.md has the differences. */
#ifndef NCCL_H_
#define NCCL_H_
#define TUTTI_NCCL_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define NCCL_MAJOR 2
#define NCCL_MINOR 28
#define NCCL_PATCH 9
#define NCCL_SUFFIX ""
#define NCCL_VERSION(major, minor, patch)                                                          \
    ((major) * ((major) <= 2 && (minor) <= 8 ? 1000 : 10000) + 100 * (minor) + (patch))
#define NCCL_VERSION_CODE NCCL_VERSION(NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH)

#define NCCL_COMM_NULL NULL
#define NCCL_UNIQUE_ID_BYTES 128
#define NCCL_CONFIG_UNDEF_INT INT_MIN
#define NCCL_CONFIG_UNDEF_PTR NULL
#define NCCL_UNDEF_FLOAT (-1.0f)
#define NCCL_SPLIT_NOCOLOR (-1)
#define NCCL_SHRINK_DEFAULT 0
#define NCCL_SHRINK_ABORT 1
#define NCCL_REVOKE_DEFAULT 0
#define NCCL_SUSPEND_MEM 1
#define NCCL_WIN_DEFAULT 0
#define NCCL_WIN_COLL_SYMMETRIC 1
#define NCCL_WIN_REQUIRED_ALIGNMENT 4096
#define NCCL_CTA_POLICY_DEFAULT 0
#define NCCL_CTA_POLICY_EFFICIENCY 1
#define NCCL_CTA_POLICY_ZERO 2

#ifdef __cplusplus
extern "C" {
#endif

typedef struct CUstream_st *cudaStream_t;
typedef struct ncclComm *ncclComm_t;
typedef struct ncclWindow_vidmem *ncclWindow_t;

typedef struct {
    char internal[NCCL_UNIQUE_ID_BYTES];
} ncclUniqueId;

typedef enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInternalError,
    ncclInvalidArgument,
    ncclInvalidUsage,
    ncclRemoteError,
    ncclInProgress,
    ncclNumResults
} ncclResult_t;

typedef enum {
    ncclInt8,
    ncclUint8,
    ncclInt32,
    ncclUint32,
    ncclInt64,
    ncclUint64,
    ncclFloat16,
    ncclFloat32,
    ncclFloat64,
    ncclBfloat16,
    ncclFloat8e4m3,
    ncclFloat8e5m2,
    ncclNumTypes,
    ncclChar = ncclInt8,
    ncclInt = ncclInt32,
    ncclHalf = ncclFloat16,
    ncclFloat = ncclFloat32,
    ncclDouble = ncclFloat64
} ncclDataType_t;

typedef enum {
    ncclSum,
    ncclProd,
    ncclMax,
    ncclMin,
    ncclAvg,
    ncclNumOps,
    ncclMaxRedOp = INT_MAX
} ncclRedOp_t;

typedef enum { ncclScalarDevice, ncclScalarHostImmediate } ncclScalarResidence_t;

typedef enum {
    ncclStatGpuMemTotal,
    ncclStatGpuMemPersist,
    ncclStatGpuMemSuspend,
    ncclStatGpuMemSuspended
} ncclCommMemStat_t;

/* Tutti reads `blocking`. The fields after it tune NCCL's own machinery. */
typedef struct ncclConfig_v22800 {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare, trafficClass;
    const char *commName;
    int collnetEnable, CTAPolicy, shrinkShare, nvlsCTAs, nChannelsPerNetPeer, nvlinkCentricSched;
} ncclConfig_t;

typedef struct ncclSimInfo_v22200 {
    size_t size;
    unsigned magic, version;
    float estimatedTime;
} ncclSimInfo_t;

/* clang-format off */
#define NCCL_CONFIG_INITIALIZER                                                                    \
    {sizeof(ncclConfig_t), 0xcafebeef, NCCL_VERSION_CODE, INT_MIN, INT_MIN, INT_MIN, INT_MIN, NULL, \
     INT_MIN, INT_MIN, NULL, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN, INT_MIN}
#define NCCL_SIM_INFO_INITIALIZER                                                                  \
    {sizeof(ncclSimInfo_t), 0x74685283, NCCL_VERSION_CODE, NCCL_UNDEF_FLOAT}
/* clang-format on */

/* Each call has a second name, which starts with p, for profilers that wrap the first. */
#define NCCL_DECLARE(result, name, ...) result name(__VA_ARGS__), p##name(__VA_ARGS__)
#define NCCL_CALL(name, ...) NCCL_DECLARE(ncclResult_t, name, __VA_ARGS__)

NCCL_CALL(ncclGetVersion, int *version);
const char *ncclGetErrorString(ncclResult_t result), *pncclGetErrorString(ncclResult_t result);
const char *ncclGetLastError(ncclComm_t comm), *pncclGetLastError(ncclComm_t comm);
NCCL_DECLARE(void, ncclResetDebugInit, void);

NCCL_CALL(ncclGetUniqueId, ncclUniqueId *id);
NCCL_CALL(ncclCommInitRank, ncclComm_t *comm, int nranks, ncclUniqueId id, int rank);
NCCL_CALL(ncclCommInitRankConfig, ncclComm_t *comm, int nranks, ncclUniqueId id, int rank,
          ncclConfig_t *config);
NCCL_CALL(ncclCommInitRankScalable, ncclComm_t *comm, int nranks, int rank, int nids,
          ncclUniqueId *ids, ncclConfig_t *config);
NCCL_CALL(ncclCommInitAll, ncclComm_t *comms, int count, const int *devices);
NCCL_CALL(ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *child,
          ncclConfig_t *config);
NCCL_CALL(ncclCommShrink, ncclComm_t comm, int *excluded, int count, ncclComm_t *child,
          ncclConfig_t *config, int flags);
/* These two are of release 2.29. */
NCCL_CALL(ncclCommGetUniqueId, ncclComm_t comm, ncclUniqueId *id);
NCCL_CALL(ncclCommGrow, ncclComm_t comm, int nranks, const ncclUniqueId *id, int rank,
          ncclComm_t *child, ncclConfig_t *config);
NCCL_CALL(ncclCommFinalize, ncclComm_t comm);
NCCL_CALL(ncclCommDestroy, ncclComm_t comm);
NCCL_CALL(ncclCommAbort, ncclComm_t comm);
NCCL_CALL(ncclCommRevoke, ncclComm_t comm, int flags);
NCCL_CALL(ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *state);
NCCL_CALL(ncclCommCount, ncclComm_t comm, int *count);
NCCL_CALL(ncclCommUserRank, ncclComm_t comm, int *rank);
NCCL_CALL(ncclCommCuDevice, ncclComm_t comm, int *device);

NCCL_CALL(ncclMemAlloc, void **memory, size_t bytes);
NCCL_CALL(ncclMemFree, void *memory);
NCCL_CALL(ncclCommRegister, ncclComm_t comm, void *buffer, size_t bytes, void **handle);
NCCL_CALL(ncclCommDeregister, ncclComm_t comm, void *handle);
NCCL_CALL(ncclCommWindowRegister, ncclComm_t comm, void *buffer, size_t bytes, ncclWindow_t *window,
          int flags);
NCCL_CALL(ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t window);

NCCL_CALL(ncclRedOpCreatePreMulSum, ncclRedOp_t *op, void *scalar, ncclDataType_t type,
          ncclScalarResidence_t residence, ncclComm_t comm);
NCCL_CALL(ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm);

NCCL_CALL(ncclGroupStart, void);
NCCL_CALL(ncclGroupEnd, void);

NCCL_CALL(ncclAllReduce, const void *send, void *recv, size_t count, ncclDataType_t type,
          ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclReduce, const void *send, void *recv, size_t count, ncclDataType_t type,
          ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclReduceScatter, const void *send, void *recv, size_t count, ncclDataType_t type,
          ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclBroadcast, const void *send, void *recv, size_t count, ncclDataType_t type, int root,
          ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclBcast, void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
          cudaStream_t stream);
NCCL_CALL(ncclAllGather, const void *send, void *recv, size_t count, ncclDataType_t type,
          ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclAlltoAll, const void *send, void *recv, size_t count, ncclDataType_t type,
          ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclGather, const void *send, void *recv, size_t count, ncclDataType_t type, int root,
          ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclScatter, const void *send, void *recv, size_t count, ncclDataType_t type, int root,
          ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclSend, const void *send, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
          cudaStream_t stream);
NCCL_CALL(ncclRecv, void *recv, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
          cudaStream_t stream);

/* One-sided calls, of release 2.29. `index`, `context` and `flags` must be 0. */
typedef struct {
    int opCnt, peer, sigIdx, ctx;
} ncclWaitSignalDesc_t;

NCCL_CALL(ncclPutSignal, const void *send, size_t count, ncclDataType_t type, int peer,
          ncclWindow_t window, size_t offset, int index, int context, unsigned flags,
          ncclComm_t comm, cudaStream_t stream);
NCCL_CALL(ncclSignal, int peer, int index, int context, unsigned flags, ncclComm_t comm,
          cudaStream_t stream);
NCCL_CALL(ncclWaitSignal, int count, ncclWaitSignalDesc_t *signals, ncclComm_t comm,
          cudaStream_t stream);

/* These return ncclInvalidUsage, and ncclGetLastError says that Tutti lacks them. */
NCCL_CALL(ncclGroupSimulateEnd, ncclSimInfo_t *info);
NCCL_CALL(ncclCommSuspend, ncclComm_t comm, int flags);
NCCL_CALL(ncclCommResume, ncclComm_t comm);
NCCL_CALL(ncclCommMemStats, ncclComm_t comm, ncclCommMemStat_t which, uint64_t *value);

#undef NCCL_CALL
#undef NCCL_DECLARE

#ifdef __cplusplus
}
#endif

#endif
