/* What Tutti lacks. Programs bind these names when they load, whether or not they call them. */
#include "layer.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static ncclResult_t refuse(const char *name)
{
    return tt_nccl_conclude(
        tt_nccl_fail(ncclInvalidUsage, "%s is not supported by Tutti's libnccl", name));
}

/* It does close the group, whose calls must not run. */
TT_NCCL(ncclGroupSimulateEnd, ncclSimInfo_t *info)
{
    ncclResult_t result = refuse(__func__);
    if (tt_nccl_is_grouping())
        tt_nccl_group_end();
    return result;
}

TT_NCCL(ncclCommSuspend, ncclComm_t comm, int flags)
{
    return refuse(__func__);
}

TT_NCCL(ncclCommResume, ncclComm_t comm)
{
    return refuse(__func__);
}

TT_NCCL(ncclCommMemStats, ncclComm_t comm, ncclCommMemStat_t which, uint64_t *value)
{
    return refuse(__func__);
}

/* The rest are not in the nccl.h of release 2.28, but programs built for later ones bind them. */
#define LACK(name)                                                                                 \
    TT_NCCL_EXPORT(ncclResult_t, name, void)                                                       \
    {                                                                                              \
        return refuse(#name);                                                                      \
    }

/* Without a config these are the plain calls. A config may ask for an event, so it is no mere hint.
 * `more` are the parameters between the type and the communicator. */
#define UNPACK(...) __VA_ARGS__
#define WITH_CONFIG(name, more, arguments)                                                         \
    TT_NCCL_EXPORT(ncclResult_t, name##Config, const void *send, void *recv, size_t count,         \
                   ncclDataType_t type, UNPACK more ncclComm_t comm, cudaStream_t stream,          \
                   const void *config)                                                             \
    {                                                                                              \
        return config ? refuse(#name "Config with a config")                                       \
                      : p##name(send, recv, count, type, UNPACK arguments comm, stream);           \
    }

/* clang-format off */
LACK(ncclCommQueryProperties)
LACK(ncclSetEncryption)
LACK(ncclWinGetUserPtr)
LACK(ncclDevCommCreate)
LACK(ncclDevCommDestroy)
LACK(ncclLsaBarrierCreateRequirement)
LACK(ncclGinBarrierCreateRequirement)
LACK(ncclGetLsaDevicePointer)
LACK(ncclGetLsaMultimemDevicePointer)
LACK(ncclGetMultimemDevicePointer)
LACK(ncclGetPeerDevicePointer)
LACK(ncclGetMultimemDeviceLeInfo)
LACK(ncclGetPeerDeviceLeInfo)

WITH_CONFIG(ncclAllReduce, (ncclRedOp_t op, ), (op, ))
WITH_CONFIG(ncclReduceScatter, (ncclRedOp_t op, ), (op, ))
WITH_CONFIG(ncclReduce, (ncclRedOp_t op, int root, ), (op, root, ))
WITH_CONFIG(ncclBroadcast, (int root, ), (root, ))
WITH_CONFIG(ncclGather, (int root, ), (root, ))
WITH_CONFIG(ncclScatter, (int root, ), (root, ))
WITH_CONFIG(ncclAllGather, (), ())
WITH_CONFIG(ncclAlltoAll, (), ())
/* clang-format on */
