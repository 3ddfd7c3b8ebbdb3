#include "opencl/opencl.h"

#include "arithmetic/arithmetic.h"
#include "opencl/internal.h"

#include <stdio.h>

/* For the answers that are a flag or a set of bits. 0 if the device has none. */
static cl_bitfield query(cl_device_id id, cl_device_info what)
{
    cl_bitfield answer = 0;
    tt_cl.GetDeviceInfo(id, what, sizeof answer, &answer, NULL);
    return answer;
}

static void list(tt_device_found *found, void *context)
{
    cl_platform_id platform;
    cl_device_id id;
    for (unsigned p = 0; !tt_cl_load() && (platform = tt_cl_platform(p)); p++) {
        for (unsigned d = 0; (id = tt_cl_device(platform, d)); d++) {
            char name[40], vendor[256] = "", text[512] = "";
            snprintf(name, sizeof name, "opencl:%u:%u", p, d);
            tt_cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof vendor, vendor, NULL);
            tt_cl.GetDeviceInfo(id, CL_DEVICE_NAME, sizeof text, text, NULL);
            tt_append(text, sizeof text, " (%s), %zu MiB", vendor,
                      (size_t)query(id, CL_DEVICE_GLOBAL_MEM_SIZE) / TT_MIB);
            found(context, name, text);
        }
    }
}

/* Without a place, the context's first device. */
static tutti_status choose_in_context(tt_opencl *cl, const tt_device_params *params,
                                      tt_error *error)
{
    cl_device_id all[256] = {0};
    if (tt_cl.GetContextInfo(params->context, CL_CONTEXT_DEVICES, sizeof all, all, NULL))
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "config.context is not an OpenCL context");
    cl->context = params->context;
    cl->id = *params->place ? cl->id : all[0];
    for (size_t i = 0; i < TT_LENGTH(all); i++)
        if (all[i] == cl->id)
            return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "config.context does not hold the device opencl:%s",
                   params->place);
}

static tutti_status choose(tt_opencl *cl, const tt_device_params *params, tt_error *error)
{
    const char *problem = tt_cl_load();
    if (problem)
        return tt_fail(error, TUTTI_ERR_DEVICE, "%s", problem);
    if (!(cl->id = *params->place ? tt_cl_find(params->place) : tt_cl_default(params->turn)))
        return *params->place
                   ? tt_fail(error, TUTTI_ERR_ARGUMENT,
                             "there is no device opencl:%s; `tutti info` lists them", params->place)
                   : tt_fail(error, TUTTI_ERR_DEVICE, "the OpenCL drivers have no device");
    if (params->context)
        return choose_in_context(cl, params, error);
    cl_int code;
    cl->context = tt_cl_default_context(cl->id, &code);
    return cl->context ? TUTTI_OK : tt_cl_fail(error, code, "create an OpenCL context");
}

static void learn_abilities(tt_opencl *cl, bool reproducible)
{
    cl_bitfield floats = query(cl->id, CL_DEVICE_SINGLE_FP_CONFIG);
    cl->is_cpu = query(cl->id, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU;
    cl->divides_exactly = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    if (!query(cl->id, CL_DEVICE_DOUBLE_FP_CONFIG))
        cl->base.lacks = 1U << TUTTI_FLOAT64;
    if (reproducible && !(cl->divides_exactly && floats & CL_FP_DENORM))
        for (tutti_dtype dtype = 0; dtype < (tutti_dtype)TT_DTYPES; dtype++)
            cl->base.lacks |= (uint32_t)tt_folds_in_float32(dtype) << dtype;
}

static tutti_status open_device(tt_device **device, const tt_device_params *params, tt_error *error)
{
    tt_opencl made = {.base = {.ops = &tt_opencl_device, .opaque = true}};
    TT_TRY(choose(&made, params, error));
    learn_abilities(&made, params->reproducible);
    tt_opencl *cl = malloc(sizeof *cl);
    if (!cl)
        return tt_fail_memory(error);
    cl_int code;
    if (!(made.queue = tt_cl.CreateCommandQueue(made.context, made.id, 0, &code))) {
        free(cl);
        return tt_cl_fail(error, code, "create an OpenCL queue");
    }
    tt_cl.RetainContext(made.context);
    *cl = made;
    *device = &cl->base;
    return TUTTI_OK;
}

static void close_device(tt_device *device)
{
    tt_opencl *cl = (tt_opencl *)device;
    while (tt_cl_wait(device))
        continue;
    tt_cl_free_all(device);
    tt_cl_kernels_free(cl);
    tt_cl_release(TT_CL_BUFFER, cl->staging.memory);
    tt_cl_release(TT_CL_BUFFER, cl->scales.memory);
    tt_cl_release(TT_CL_QUEUE, cl->blas_queue);
    tt_cl_release(TT_CL_QUEUE, cl->copy_queue);
    tt_cl_release(TT_CL_QUEUE, cl->queue);
    tt_cl_release(TT_CL_CONTEXT, cl->context);
    free(cl->commands.items);
    free(cl);
}

const tt_device_ops tt_opencl_device = {
    .name = "opencl",
    .message_bytes = 2 * TT_MIB,
    .list = list,
    .open = open_device,
    .close = close_device,
    .import_buffer = tt_cl_import,
    .export_buffer = tt_cl_export,
    .alloc = tt_cl_alloc,
    .free = tt_cl_free,
    .check = tt_cl_check,
    .copy = tt_cl_copy,
    .check_stream = tt_cl_check_stream,
    .enter = tt_cl_enter,
    .blas = &tt_cl_blas,
    .fold = tt_cl_fold,
    .done = tt_cl_done,
    .wait = tt_cl_wait,
};
