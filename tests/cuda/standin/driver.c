/* Devices, contexts, modules, and the table of entry points. */
#include "standin.h"

#include "kernels.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static struct CUctx_st contexts[MAX_GPUS];
static struct CUgreenCtx_st greens[MAX_GPUS];
static _Atomic int ngpus;
static _Atomic pid_t owner;
static _Thread_local CUcontext stack[16];
static _Thread_local int depth;
static _Thread_local CUstreamCaptureMode capture_mode;

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("stand-in driver: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    abort();
}

int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

int multiprocessors(void)
{
    return setting("STANDIN_SMS", 6);
}

standin_tallies tallies;

__attribute__((visibility("default"))) standin_tallies standin_read_tallies(void)
{
    standin_tallies copy;
    for (size_t i = 0; i < sizeof copy / sizeof(uint64_t); i++)
        ((uint64_t *)&copy)[i] = __atomic_load_n((uint64_t *)&tallies + i, __ATOMIC_RELAXED);
    return copy;
}

bool can_reach(int gpu, int other)
{
    return gpu == other || !setting("STANDIN_NO_PEERS", 0);
}

/* The child of a fork cannot use a driver that its parent started. */
static CUresult check_gpu(CUdevice gpu)
{
    REQUIRE(owner == getpid(), NOT_INITIALIZED);
    REQUIRE(gpu >= 0 && gpu < ngpus, INVALID_DEVICE);
    return CUDA_SUCCESS;
}

CUresult current(CUcontext *context)
{
    REQUIRE(depth > 0, INVALID_CONTEXT);
    *context = stack[depth - 1]->primary ? stack[depth - 1]->primary : stack[depth - 1];
    return CUDA_SUCCESS;
}

CUresult current_if_safe(CUcontext *context)
{
    REQUIRE(capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED || !spoil_strict_captures(),
            STREAM_CAPTURE_UNSUPPORTED);
    return current(context);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(!owner || owner == getpid(), NOT_INITIALIZED);
    int count = setting("STANDIN_GPUS", 8);
    REQUIRE(count > 0 && count <= MAX_GPUS, NO_DEVICE);
    ngpus = count;
    owner = getpid();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_OUT_OF_MEMORY   ? "out of memory"
            : error == CUDA_ERROR_LAUNCH_FAILED ? "unspecified launch failure"
            : error == CUDA_ERROR_NO_DEVICE     ? "no CUDA-capable device is detected"
                                                : "refused by the stand-in driver";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = ngpus;
    return check_gpu(0);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return check_gpu(ordinal);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "stand-in for a GPU");
    return check_gpu(dev);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    memset(uuid, 1 + dev, sizeof *uuid);
    return check_gpu(dev);
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    snprintf(pciBusId, (size_t)len, "FFFF:%02X:00.0", 1 + dev);
    return check_gpu(dev);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *pi = multiprocessors();
        break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *pi = 9;
        break;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
        *pi = 1;
        break;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
        *pi = setting("STANDIN_ORDERING", CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER);
        break;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
    return check_gpu(dev);
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    *canAccessPeer = dev != peerDev && can_reach(dev, peerDev);
    TRY(check_gpu(peerDev));
    return check_gpu(dev);
}

static CUresult count_use(CUdevice gpu, int change)
{
    TRY(check_gpu(gpu));
    pthread_mutex_lock(&big_lock);
    contexts[gpu].gpu = gpu;
    bool valid = contexts[gpu].retains + change >= 0 && (change || contexts[gpu].retains);
    contexts[gpu].retains += valid ? change : 0;
    pthread_mutex_unlock(&big_lock);
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    TRY(count_use(dev, 1));
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    return count_use(dev, -1);
}

static bool is_green(CUcontext context)
{
    return (uintptr_t)context - (uintptr_t)greens < sizeof greens;
}

static CUresult check_context(CUcontext context)
{
    REQUIRE((uintptr_t)context - (uintptr_t)contexts < sizeof contexts, INVALID_CONTEXT);
    return count_use((CUdevice)(context - contexts), 0);
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    TRY(check_context(is_green(ctx) ? ctx->primary : ctx));
    REQUIRE(depth < 16, OUT_OF_MEMORY);
    stack[depth++] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    REQUIRE(depth > 0, INVALID_CONTEXT);
    *pctx = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = depth ? stack[depth - 1] : NULL;
    return check_gpu(0);
}

CUresult cuCtxSynchronize(void)
{
    CUcontext context;
    TRY(current(&context));
    wait_until_idle(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    CUcontext context;
    TRY(current(&context));
    *device = context->gpu;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    CUcontext context;
    TRY(current(&context));
    TRY(check_context(peerContext));
    REQUIRE(Flags == 0 && peerContext != context, INVALID_VALUE);
    REQUIRE(can_reach(context->gpu, peerContext->gpu), PEER_ACCESS_UNSUPPORTED);
    uint64_t bit = UINT64_C(1) << peerContext->gpu;
    REQUIRE(!(__atomic_fetch_or(&context->peers, bit, __ATOMIC_SEQ_CST) & bit),
            PEER_ACCESS_ALREADY_ENABLED);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    *leastPriority = 0;
    *greatestPriority = -5;
    return current(&(CUcontext){NULL});
}

/* Priorities are not modelled. */
CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority)
{
    (void)priority;
    return cuStreamCreate(phStream, flags);
}

enum { KERNELS = TT_CUDA_KINDS + 2 };

/* Its kernels, and then their functions in each GPU's context. */
struct CUlib_st {
    struct CUfunc_st functions[1 + MAX_GPUS][KERNELS];
};

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned numLibraryOptions)
{
    static const uint32_t fatbin_magic = 0xba55ed50;
    REQUIRE(!jitOptions && !jitOptionsValues && !numJitOptions && !libraryOptions &&
                !libraryOptionValues && !numLibraryOptions,
            NOT_SUPPORTED);
    REQUIRE(memcmp(code, &fatbin_magic, sizeof fatbin_magic) == 0, INVALID_IMAGE);
    const char *name = getenv("STANDIN_KERNEL");
    name = name ? name : "sound";
    REQUIRE(*library = calloc(1, sizeof **library), OUT_OF_MEMORY);
    CUfunction kernels = (*library)->functions[0];
#define CHOOSE(kernel)                                                                             \
    if (strcmp(name, #kernel) == 0)                                                                \
        memcpy(kernels, kernel##_kernels, sizeof kernel##_kernels);
    EACH_KERNEL(CHOOSE)
    if (!kernels->run)
        die("there is no kernel %s", name);
    kernels[copy_kernel.number] = copy_kernel;
    kernels[routing_kernel.number] = routing_kernel;
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    for (int gpu = 0; gpu < MAX_GPUS; gpu++)
        if (library->functions[1 + gpu]->context)
            wait_until_idle(library->functions[1 + gpu]->context);
    free(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    static const char *const names[] = {"tutti_small", "tutti_sum", "tutti_any", "tutti_copy",
                                        "tutti_route"};
    for (size_t k = 0; k < KERNELS; k++) {
        *pKernel = (CUkernel)&library->functions[0][k];
        if (strcmp(name, names[k]) == 0)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

/* Loading waits for the context's kernels, as the driver's may. */
CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    CUcontext context;
    TRY(current_if_safe(&context));
    wait_until_idle(context);
    *pFunc = (CUfunction)kernel + (1 + context->gpu) * KERNELS;
    **pFunc = *(CUfunction)kernel;
    (*pFunc)->context = context;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12040
CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    *resource = (CUdevResource){type, .sm.smCount = (unsigned)multiprocessors()};
    return check_gpu(device);
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *result, unsigned *nbGroups,
                                     const CUdevResource *input, CUdevResource *remaining,
                                     unsigned useFlags, unsigned minCount)
{
    REQUIRE(*nbGroups == 1 && !remaining && !useFlags && minCount <= input->sm.smCount,
            INVALID_VALUE);
    *result = (CUdevResource){input->type, .sm.smCount = minCount};
    return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *phDesc, CUdevResource *resources,
                                   unsigned nbResources)
{
    REQUIRE(nbResources == 1, INVALID_VALUE);
    *phDesc = (CUdevResourceDesc)(uintptr_t)resources->sm.smCount;
    return CUDA_SUCCESS;
}

/* A GPU has one at most. */
CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev, unsigned flags)
{
    REQUIRE(flags == CU_GREEN_CTX_DEFAULT_STREAM, INVALID_VALUE);
    TRY(count_use(dev, 1));
    *phCtx = &greens[dev];
    **phCtx = (struct CUgreenCtx_st){{dev, .primary = &contexts[dev]}, (unsigned)(uintptr_t)desc};
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx hCtx, CUdevResource *resource, CUdevResourceType type)
{
    *resource = (CUdevResource){type, .sm.smCount = hCtx->multiprocessors};
    return CUDA_SUCCESS;
}
#endif

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    REQUIRE(hfunc && attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, INVALID_VALUE);
    *pi = BLOCK_THREADS;
    return CUDA_SUCCESS;
}

/* A name means one function only between two versions, as in cudaTypedefs.h. */
CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus)
{
    static const struct {
        const char *name, *suffix;
        int first, end;
    } versions[] = {
        {"cuCtxGetDevice", "", 2000, 13000},
        {"cuCtxSynchronize", "", 2000, 13000},
        {"cuStreamWaitValue32", "_v2", 11070, INT32_MAX},
        {"cuCtxPopCurrent", "_v2", 4000, INT32_MAX},
        {"cuCtxPushCurrent", "_v2", 4000, INT32_MAX},
        {"cuDeviceGetUuid", "_v2", 11040, INT32_MAX},
        {"cuDevicePrimaryCtxRelease", "_v2", 11000, INT32_MAX},
        {"cuEventDestroy", "_v2", 4000, INT32_MAX},
        {"cuIpcOpenMemHandle", "_v2", 11000, INT32_MAX},
        {"cuMemAlloc", "_v2", 3020, INT32_MAX},
        {"cuMemFree", "_v2", 3020, INT32_MAX},
        {"cuStreamBeginCapture", "_v2", 10010, INT32_MAX},
        {"cuStreamDestroy", "_v2", 4000, INT32_MAX},
        {"cuStreamGetCaptureInfo", "_v2", 11030, 12030},
        {"cuStreamGetCtx", "", 9020, 12050},
    };
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_LEGACY_STREAM, INVALID_VALUE);
    const char *suffix = "";
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
        if (strcmp(symbol, versions[i].name) == 0)
            suffix = cudaVersion >= versions[i].first && cudaVersion < versions[i].end
                         ? versions[i].suffix
                         : "_of_another_version";
    char name[100];
    snprintf(name, sizeof name, "%s%s", symbol, suffix);
    *pfn = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
    if (symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
