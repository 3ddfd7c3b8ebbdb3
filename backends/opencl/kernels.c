/* Builds the kernels on first use. A build can take a second, so one general kernel serves every
 * type and operator until a pair has had enough work to repay a kernel of its own. */
#include "arithmetic/arithmetic.h"
#include "opencl/internal.h"

enum { WORTH_A_BUILD = 1 << 22, OPTIONS_BYTES = 1024 };

static const char source[] = {
#include "source.inc"
    0};

static void define_name(char *options, const char *name, int value)
{
    tt_append(options, OPTIONS_BYTES, " -DTUTTI_");
    for (; *name; name++)
        tt_append(options, OPTIONS_BYTES, "%c", *name >= 'a' ? *name - 'a' + 'A' : *name);
    tt_append(options, OPTIONS_BYTES, "=%d", value);
}

static void add_common_options(const tt_opencl *cl, char *options, size_t step)
{
    tt_append(options, OPTIONS_BYTES, " -cl-std=CL1.2 -w -DSTEP=%zu%s", step,
              cl->divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    for (int dtype = 0; dtype < TT_DTYPES; dtype++)
        define_name(options, tt_dtypes[dtype].name, dtype);
    for (int op = 0; op < TT_OPS; op++)
        define_name(options, tt_op_names[op], op);
}

static void append_log(const tt_opencl *cl, cl_program program, tt_error *error)
{
    size_t bytes = 0;
    tt_cl.GetProgramBuildInfo(program, cl->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log && !tt_cl.GetProgramBuildInfo(program, cl->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL))
        tt_append(error->text, sizeof error->text, ": %s", log);
    free(log);
}

/* A CPU wants long loops in few work items, and a GPU the opposite. */
tutti_status tt_cl_build(const tt_opencl *cl, tt_cl_kernel *kernel, const char *name,
                         const char *definitions, tt_error *error)
{
    char options[OPTIONS_BYTES] = "";
    kernel->step = cl->is_cpu ? 2048 : 4;
    tt_append(options, sizeof options, "%s", definitions);
    add_common_options(cl, options, kernel->step);
    cl_int code;
    cl_program program =
        tt_cl.CreateProgramWithSource(cl->context, 1, &(const char *){source}, NULL, &code);
    if (!program)
        return tt_cl_fail(error, code, "build a kernel");
    if ((code = tt_cl.BuildProgram(program, 1, &cl->id, options, NULL, NULL)) == CL_SUCCESS)
        kernel->handle = tt_cl.CreateKernel(program, name, &code);
    tutti_status status = kernel->handle ? TUTTI_OK : tt_cl_fail(error, code, "build a kernel");
    if (status != TUTTI_OK)
        append_log(cl, program, error);
    tt_cl_release(TT_CL_PROGRAM, program);
    size_t most = 1;
    if (kernel->handle && !cl->is_cpu)
        tt_cl.GetKernelWorkGroupInfo(kernel->handle, cl->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                     &most, NULL);
    kernel->group = TT_MIN(most, 64);
    return status;
}

tt_cl_kernel *tt_cl_kernel_for(tt_opencl *cl, tutti_dtype dtype, tutti_op op, size_t count)
{
    bool special = (cl->folded[dtype][op] += count) >= WORTH_A_BUILD;
    tt_cl_kernel *kernel = special ? &cl->special[dtype][op] : &cl->general;
    if (kernel->handle)
        return kernel;
    char options[OPTIONS_BYTES] = "";
    tt_append(options, sizeof options, "-DHELD=%s",
              !special || tt_element_bytes(dtype) == 8 ? "ulong"
              : tt_is_signed(dtype)                    ? "int"
                                                       : "uint");
    if (special)
        tt_append(options, sizeof options, " -DDTYPE=%d -DOP=%d", (int)dtype, (int)op);
    if (tt_cl_build(cl, kernel, "fold", options, &cl->failure) == TUTTI_OK)
        return kernel;
    cl->base.failure = &cl->failure;
    return NULL;
}

void tt_cl_kernels_free(tt_opencl *cl)
{
    tt_cl_release(TT_CL_KERNEL, cl->copy.handle);
    tt_cl_release(TT_CL_KERNEL, cl->general.handle);
    for (int dtype = 0; dtype < TT_DTYPES; dtype++)
        for (int op = 0; op < TT_OPS; op++)
            tt_cl_release(TT_CL_KERNEL, cl->special[dtype][op].handle);
}
