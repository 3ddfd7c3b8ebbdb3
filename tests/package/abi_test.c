/* What programs that are already compiled rely on. Lines are added here, and never changed. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <tutti.h>
#include <tutti_opencl.h>
#include <tutti_plugin.h>

#define IS_OF_TYPE(value, ...) __builtin_types_compatible_p(__typeof__(value), __VA_ARGS__)

static void check_function(const char *name, const char *version, bool has_its_type)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    cr_expect(dlvsym(library, name, version), "%s@%s is not exported", name, version);
    cr_expect(has_its_type, "%s has another type", name);
}

#define PIN(name, result, ...) check_function(#name, version, IS_OF_TYPE(name, result(__VA_ARGS__)))

Test(abi, functions_keep_their_names_versions_and_types)
{
    const char *version = "TUTTI_0.1";
    PIN(tutti_set_default, tutti_status, const char *, const char *);
    PIN(tutti_id_create, tutti_status, tutti_id *);
    PIN(tutti_id_from_endpoint, tutti_status, tutti_id *, const char *);
    PIN(tutti_id_broadcast, tutti_status, tutti_id *, size_t, const char *const *, int, int, int);
    PIN(tutti_comm_init, tutti_status, tutti_comm **, const tutti_id *, int, int,
        const tutti_config *);
    PIN(tutti_comm_init_env, tutti_status, tutti_comm **, const tutti_config *);
    PIN(tutti_comm_init_all, tutti_status, tutti_comm **, int, const tutti_config *const *);
    PIN(tutti_comm_split, tutti_status, tutti_comm *, int, int, tutti_comm **);
    PIN(tutti_comm_shrink, tutti_status, tutti_comm *, tutti_comm **);
    PIN(tutti_comm_subset, tutti_status, tutti_comm *, const int *, int, tutti_comm **);
    PIN(tutti_comm_parent_rank, int, const tutti_comm *, int);
    PIN(tutti_comm_rank, int, const tutti_comm *);
    PIN(tutti_comm_size, int, const tutti_comm *);
    PIN(tutti_comm_explain, tutti_status, tutti_comm *, const char *, size_t, char *, size_t);
    PIN(tutti_comm_query, tutti_status, tutti_comm *, int *);
    PIN(tutti_comm_dump, tutti_status, tutti_comm *, char *, size_t);
    PIN(tutti_comm_abort, tutti_status, tutti_comm *);
    PIN(tutti_comm_destroy, tutti_status, tutti_comm *);
    PIN(tutti_last_error, const char *, const tutti_comm *);
    PIN(tutti_mem_alloc, tutti_status, tutti_comm *, size_t, void **);
    PIN(tutti_mem_free, tutti_status, tutti_comm *, void *);
    PIN(tutti_mem_register, tutti_status, tutti_comm *, void *, size_t);
    PIN(tutti_mem_deregister, tutti_status, tutti_comm *, void *);
    PIN(tutti_op_create_premul_sum, tutti_status, tutti_op *, const void *, tutti_dtype,
        tutti_comm *);
    PIN(tutti_op_create_premul_sum_at, tutti_status, tutti_op *, const void *, tutti_dtype,
        tutti_comm *);
    PIN(tutti_op_destroy, tutti_status, tutti_op, tutti_comm *);
    PIN(tutti_stream_create, tutti_status, tutti_stream **);
    PIN(tutti_stream_destroy, tutti_status, tutti_stream *);
    PIN(tutti_stream_wait, tutti_status, tutti_stream *);
    PIN(tutti_stream_query, tutti_status, tutti_stream *, int *);
    PIN(tutti_stream_callback, tutti_status, tutti_stream *, tutti_callback *, void *);
    PIN(tutti_graph_begin, tutti_status, void);
    PIN(tutti_graph_end, tutti_status, tutti_graph **);
    PIN(tutti_graph_launch, tutti_status, tutti_graph *, void *);
    PIN(tutti_graph_destroy, tutti_status, tutti_graph *);
    PIN(tutti_group_start, tutti_status, void);
    PIN(tutti_group_end, tutti_status, void);
    PIN(tutti_allreduce, tutti_status, const void *, void *, size_t, tutti_dtype, tutti_op,
        tutti_comm *, void *);
    PIN(tutti_reduce, tutti_status, const void *, void *, size_t, tutti_dtype, tutti_op, int,
        tutti_comm *, void *);
    PIN(tutti_broadcast, tutti_status, const void *, void *, size_t, tutti_dtype, int, tutti_comm *,
        void *);
    PIN(tutti_allgather, tutti_status, const void *, void *, size_t, tutti_dtype, tutti_comm *,
        void *);
    PIN(tutti_reduce_scatter, tutti_status, const void *, void *, size_t, tutti_dtype, tutti_op,
        tutti_comm *, void *);
    PIN(tutti_alltoall, tutti_status, const void *, void *, size_t, tutti_dtype, tutti_comm *,
        void *);
    PIN(tutti_gather, tutti_status, const void *, void *, size_t, tutti_dtype, int, tutti_comm *,
        void *);
    PIN(tutti_scatter, tutti_status, const void *, void *, size_t, tutti_dtype, int, tutti_comm *,
        void *);
    PIN(tutti_barrier, tutti_status, tutti_comm *, void *);
    PIN(tutti_send, tutti_status, const void *, size_t, tutti_dtype, int, tutti_comm *, void *);
    PIN(tutti_recv, tutti_status, void *, size_t, tutti_dtype, int, tutti_comm *, void *);
    PIN(tutti_allgatherv, tutti_status, const void *, void *, const size_t *, const size_t *,
        tutti_dtype, tutti_comm *, void *);
    PIN(tutti_reduce_scatterv, tutti_status, const void *, void *, const size_t *, const size_t *,
        tutti_dtype, tutti_op, tutti_comm *, void *);
    PIN(tutti_alltoallv, tutti_status, const void *, const size_t *, const size_t *, void *,
        const size_t *, const size_t *, tutti_dtype, tutti_comm *, void *);
    PIN(tutti_gatherv, tutti_status, const void *, size_t, void *, const size_t *, const size_t *,
        tutti_dtype, int, tutti_comm *, void *);
    PIN(tutti_scatterv, tutti_status, const void *, const size_t *, const size_t *, void *, size_t,
        tutti_dtype, int, tutti_comm *, void *);
    PIN(tutti_matmul_allreduce, tutti_status, const void *, const void *, const void *, void *,
        size_t, size_t, size_t, tutti_dtype, unsigned, tutti_comm *, void *);
    PIN(tutti_matmul_reduce_scatter, tutti_status, const void *, const void *, const void *, void *,
        size_t, size_t, size_t, tutti_dtype, unsigned, tutti_comm *, void *);
    PIN(tutti_allgather_matmul, tutti_status, const void *, const void *, const void *, void *,
        size_t, size_t, size_t, tutti_dtype, unsigned, tutti_comm *, void *);
    PIN(tutti_opencl_import, tutti_status, struct _cl_mem *, void **);
    PIN(tutti_opencl_export, tutti_status, const void *, struct _cl_mem **, size_t *);

    version = "TUTTI_0.2";
    PIN(tutti_group_cancel, tutti_status, void);
    PIN(tutti_isend, tutti_status, const void *, size_t, tutti_dtype, int, int, tutti_comm *,
        tutti_request **);
    PIN(tutti_irecv, tutti_status, void *, size_t, tutti_dtype, int, int, tutti_comm *,
        tutti_request **);
    PIN(tutti_request_wait, tutti_status, tutti_request *, double, tutti_message_info *);
    PIN(tutti_comm_grow, tutti_status, tutti_comm *, const tutti_id *, int, int,
        const tutti_config *, tutti_comm **);
    PIN(tutti_comm_set_timeout, tutti_status, tutti_comm *, double);
    PIN(tutti_comm_set_interrupt, tutti_status, tutti_comm *, tutti_interrupt *, void *);
    PIN(tutti_request_cancel, tutti_status, tutti_request *);
    PIN(tutti_window_create, tutti_status, tutti_comm *, void *, size_t, tutti_window **);
    PIN(tutti_window_destroy, tutti_status, tutti_window *);
    PIN(tutti_put, tutti_status, const void *, size_t, tutti_dtype, int, tutti_window *, size_t,
        tutti_comm *, void *);
    PIN(tutti_get, tutti_status, void *, size_t, tutti_dtype, int, tutti_window *, size_t,
        tutti_comm *, void *);
    PIN(tutti_signal, tutti_status, int, tutti_comm *, void *);
    PIN(tutti_wait_signal, tutti_status, int, size_t, tutti_comm *, void *);
}

#define FIELD(type, field, field_type, offset)                                                     \
    cr_expect(IS_OF_TYPE(((type *)NULL)->field, field_type) && offsetof(type, field) == (offset),  \
              #type "." #field " has changed")

Test(abi, structures_keep_their_layouts)
{
    cr_expect(sizeof(tutti_id) == 128 && _Alignof(tutti_id) == 1);
    cr_expect(IS_OF_TYPE(tutti_callback, void(tutti_status, void *)));

    const size_t word = sizeof(void *);
    FIELD(tutti_config, size, size_t, 0);
    FIELD(tutti_config, device, const char *, word);
    FIELD(tutti_config, timeout, double, 2 * word);
    FIELD(tutti_config, transport, const char *, 2 * word + 8);
    FIELD(tutti_config, algorithm, const char *, 3 * word + 8);
    FIELD(tutti_config, reproducible, size_t, 4 * word + 8);
    FIELD(tutti_config, topology, const char *, 5 * word + 8);
    FIELD(tutti_config, context, void *, 6 * word + 8);
    FIELD(tutti_config, memory, const char *, 7 * word + 8);
    FIELD(tutti_config, nonblocking, size_t, 8 * word + 8);
    FIELD(tutti_config, on_failure, const char *, 9 * word + 8);
    FIELD(tutti_message_info, peer, int, 0);
    FIELD(tutti_message_info, tag, int, 4);
    FIELD(tutti_message_info, count, size_t, 8);
}

Test(abi, what_plug_ins_compile_in_stays)
{
    const size_t word = sizeof(void *);
    cr_expect(sizeof(tutti_place) == 12);
    FIELD(tutti_place, kind, int, 0);
    FIELD(tutti_place, index, int, 4);
    FIELD(tutti_place, extent, int, 8);
    cr_expect(tutti_when(0, tutti_input(0, 1)).kind == 0 && tutti_input(0, 1).kind == 1 &&
              tutti_output(0, 1).kind == 2 && tutti_scratch(0, 1).kind == 3 &&
              tutti_peer(0, 0).kind == 4);

    typedef void step(tutti_builder *, int, const tutti_place *, int, const tutti_place *, int);
    FIELD(tutti_builder, rank, int, 0);
    FIELD(tutti_builder, nranks, int, 4);
    FIELD(tutti_builder, root, int, 8);
    FIELD(tutti_builder, in_place, int, 12);
    FIELD(tutti_builder, node, const int *, 16);
    FIELD(tutti_builder, chunks, int, 16 + word);
    FIELD(tutti_builder, lane, int, 20 + word);
    FIELD(tutti_builder, buffered, int, 24 + word);
    FIELD(tutti_builder, refusal, const char *, 24 + 2 * word);
    FIELD(tutti_builder, step, step *, 24 + 3 * word);

    typedef void build(tutti_builder *);
    FIELD(tutti_plugin, version, int, 0);
    FIELD(tutti_plugin, name, const char *, word);
    FIELD(tutti_plugin, collective, const char *, 2 * word);
    FIELD(tutti_plugin, source, const char *, 3 * word);
    FIELD(tutti_plugin, build, build *, 4 * word);
}

#define IN_ORDER(type, ...)                                                                        \
    do {                                                                                           \
        const type values[] = {__VA_ARGS__};                                                       \
        cr_expect(sizeof(type) == sizeof(int));                                                    \
        for (size_t i = 0; i < sizeof values / sizeof *values; i++)                                \
            cr_expect(values[i] == i, "constant %zu of " #type " has another value", i);           \
    } while (0)

Test(abi, constants_keep_their_values)
{
    IN_ORDER(tutti_status, TUTTI_OK, TUTTI_ERR_ARGUMENT, TUTTI_ERR_USAGE, TUTTI_ERR_MISMATCH,
             TUTTI_ERR_TIMEOUT, TUTTI_ERR_PEER, TUTTI_ERR_ABORTED, TUTTI_ERR_UNSUPPORTED,
             TUTTI_ERR_DEVICE, TUTTI_ERR_SYSTEM);
    IN_ORDER(tutti_dtype, TUTTI_INT8, TUTTI_UINT8, TUTTI_INT32, TUTTI_UINT32, TUTTI_INT64,
             TUTTI_UINT64, TUTTI_FLOAT16, TUTTI_FLOAT32, TUTTI_FLOAT64, TUTTI_BFLOAT16,
             TUTTI_FLOAT8_E4M3, TUTTI_FLOAT8_E5M2, TUTTI_BOOL, TUTTI_INT16, TUTTI_UINT16);
    IN_ORDER(tutti_op, TUTTI_SUM, TUTTI_PROD, TUTTI_MAX, TUTTI_MIN, TUTTI_AVG, TUTTI_BAND,
             TUTTI_BOR, TUTTI_BXOR);
    cr_expect(TUTTI_TRANSPOSE_A == 1 && TUTTI_TRANSPOSE_B == 2);
}
