/* Tutti: collective communication. docs/api.md gives the rules that all calls share. */
#ifndef TUTTI_H
#define TUTTI_H

#include <stddef.h>
#include <stdint.h>

#define TUTTI_VERSION_MAJOR 0
#define TUTTI_VERSION_MINOR 2
#define TUTTI_VERSION_PATCH 0

#if defined(__GNUC__)
#define TUTTI_API __attribute__((visibility("default")))
#else
#define TUTTI_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ARGUMENT, USAGE and UNSUPPORTED refuse a call before it starts: no buffer is touched and the
 * communicator stays usable. An error that ends a running call sticks to the communicator. */
typedef enum tutti_status {
    TUTTI_OK = 0,
    TUTTI_ERR_ARGUMENT = 1,    /* an argument or a setting is wrong */
    TUTTI_ERR_USAGE = 2,       /* the call is not allowed at this point */
    TUTTI_ERR_MISMATCH = 3,    /* ranks made different calls */
    TUTTI_ERR_TIMEOUT = 4,     /* nothing moved for the whole timeout */
    TUTTI_ERR_PEER = 5,        /* another rank died, left or failed */
    TUTTI_ERR_ABORTED = 6,     /* tutti_comm_abort was called */
    TUTTI_ERR_UNSUPPORTED = 7, /* this build or the forced algorithm cannot do it */
    TUTTI_ERR_DEVICE = 8,      /* the device or its driver failed */
    TUTTI_ERR_SYSTEM = 9       /* the operating system refused something */
} tutti_status;

typedef enum tutti_dtype {
    TUTTI_INT8 = 0,
    TUTTI_UINT8 = 1,
    TUTTI_INT32 = 2,
    TUTTI_UINT32 = 3,
    TUTTI_INT64 = 4,
    TUTTI_UINT64 = 5,
    TUTTI_FLOAT16 = 6,
    TUTTI_FLOAT32 = 7,
    TUTTI_FLOAT64 = 8,
    TUTTI_BFLOAT16 = 9,
    TUTTI_FLOAT8_E4M3 = 10,
    TUTTI_FLOAT8_E5M2 = 11,
    TUTTI_BOOL = 12,
    TUTTI_INT16 = 13,
    TUTTI_UINT16 = 14,
    TUTTI_DTYPE_FORCE_INT = 0x7fffffff /* not a type: keeps the enum as wide as an int */
} tutti_dtype;

typedef enum tutti_op {
    TUTTI_SUM = 0,
    TUTTI_PROD = 1,
    TUTTI_MAX = 2,
    TUTTI_MIN = 3,
    TUTTI_AVG = 4,
    TUTTI_BAND = 5,
    TUTTI_BOR = 6,
    TUTTI_BXOR = 7,
    TUTTI_OP_FORCE_INT = 0x7fffffff /* not an operator: keeps the enum as wide as an int */
} tutti_op;

/* Names one meeting of ranks. Plain bytes: copy it to the other ranks by any means. */
typedef struct tutti_id {
    char bytes[128];
} tutti_id;

/* Start from TUTTI_CONFIG_INIT. A field left at zero takes the environment's setting or the
 * default. Fields are only ever added at the end. */
typedef struct tutti_config {
    size_t size;            /* sizeof(tutti_config) */
    const char *device;     /* as TUTTI_DEVICE: host, opencl[:platform:device] or cuda[:index] */
    double timeout;         /* as TUTTI_TIMEOUT, in seconds */
    const char *transport;  /* as TUTTI_TRANSPORT */
    const char *algorithm;  /* as TUTTI_ALGORITHM */
    size_t reproducible;    /* 1 is as TUTTI_REPRODUCIBLE=1 */
    const char *topology;   /* as TUTTI_TOPOLOGY */
    void *context;          /* the program's own cl_context or CUcontext */
    const char *memory;     /* what tutti_mem_alloc gives on a device: coarse, fine or host */
    size_t nonblocking;     /* 1: init and split return at once; see tutti_comm_query */
    const char *on_failure; /* as TUTTI_ON_FAILURE: hold or continue */
} tutti_config;

/* clang-format off */
#define TUTTI_CONFIG_INIT {sizeof(tutti_config), NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, 0, NULL}
/* clang-format on */

typedef struct tutti_comm tutti_comm;
typedef struct tutti_stream tutti_stream;
typedef struct tutti_graph tutti_graph;
typedef struct tutti_request tutti_request;
typedef struct tutti_window tutti_window;
typedef struct tutti_experts tutti_experts;
typedef struct tutti_routing tutti_routing;

/* Gives a TUTTI_ variable a value for when the environment has none, or with NULL takes that back.
 * Unlike setenv, it is safe beside other threads. */
TUTTI_API tutti_status tutti_set_default(const char *name, const char *value);

/* ---- Communicators ---- */

/* Makes a new id. This process hosts the meeting, so it must live until all ranks have joined. */
TUTTI_API tutti_status tutti_id_create(tutti_id *id);

/* Makes the id of a meeting at "host:port" or "[ipv6]:port", as with TUTTI_COMM_ID: rank 0 listens
 * there during init. All ranks get the same id, which serves one init after another. */
TUTTI_API tutti_status tutti_id_from_endpoint(tutti_id *id, const char *endpoint);

/* Copies the root's `count` ids to all ranks, which may start in any order. `endpoints` holds one
 * "host:port" or "[ipv6]:port" a rank; the root listens on its own, and the others check that they
 * could. */
TUTTI_API tutti_status tutti_id_broadcast(tutti_id *ids, size_t count, const char *const *endpoints,
                                          int nranks, int rank, int root);

/* Joins the communicator named by `id`, and returns once all ranks have. `config` may be NULL.
 * Inside a group, `*comm` is set by tutti_group_end. */
TUTTI_API tutti_status tutti_comm_init(tutti_comm **comm, const tutti_id *id, int nranks, int rank,
                                       const tutti_config *config);

/* The same, with rank, size and meeting point from the launcher. Returns TUTTI_ERR_USAGE if, and
 * only if, no launcher made this process a rank, as with msrun's scheduler. */
TUTTI_API tutti_status tutti_comm_init_env(tutti_comm **comm, const tutti_config *config);

/* Makes all `nranks` ranks of a new communicator in this process. `configs` is NULL, or has one
 * entry a rank, which may be NULL. */
TUTTI_API tutti_status tutti_comm_init_all(tutti_comm **comms, int nranks,
                                           const tutti_config *const *configs);

/* Collective. Ranks of one color get a communicator with their parent's settings, ordered by key
 * and then by old rank. A negative color gets NULL. Inside a group, as tutti_comm_init. */
TUTTI_API tutti_status tutti_comm_split(tutti_comm *comm, int color, int key, tutti_comm **child);

/* For the survivors of a failure, who all call it and agree on who is left. They keep their order
 * and settings. There is never more than one such child: unless all others are known to be dead,
 * the survivors must be a majority. `comm` has failed afterwards, and is still to be destroyed. */
TUTTI_API tutti_status tutti_comm_shrink(tutti_comm *comm, tutti_comm **child);

/* Makes a communicator of the `count` listed ranks, in that order. Only they call it, all with the
 * same list. `comm` may have failed, and stays as it is. */
TUTTI_API tutti_status tutti_comm_subset(tutti_comm *comm, const int *ranks, int count,
                                         tutti_comm **child);

/* Makes a communicator of `nranks`: those of `comm`, which keep their numbers, and newcomers.
 * Members pass -1 for `rank`. Their rank 0 passes an id from tutti_id_create, and the others NULL.
 * With a NULL `config` they keep their settings, and they always block. A newcomer passes a NULL
 * `comm`, that id and its rank, and is as in tutti_comm_init. `comm` stays as it is, also if this
 * fails. */
TUTTI_API tutti_status tutti_comm_grow(tutti_comm *comm, const tutti_id *id, int nranks, int rank,
                                       const tutti_config *config, tutti_comm **child);

/* The number that `rank` had in the communicator from which this rank made `comm`, by a split,
 * shrink, subset or grow. -1 if there is none. */
TUTTI_API int tutti_comm_parent_rank(const tutti_comm *comm, int rank);

/* Both return -1 for NULL. */
TUTTI_API int tutti_comm_rank(const tutti_comm *comm);
TUTTI_API int tutti_comm_size(const tutti_comm *comm);

/* Writes one line that says how a collective, such as "allreduce", would run and why. `bytes` is
 * the size of its larger buffer. It involves no other rank. The text is cut to fit; 400 bytes are
 * enough. */
TUTTI_API tutti_status tutti_comm_explain(tutti_comm *comm, const char *collective, size_t bytes,
                                          char *text, size_t capacity);

/* Returns the error that sticks to the communicator, such as a rank's death, or TUTTI_OK. It never
 * blocks, and works from any thread. `*ready`, unless NULL, is 0 until a nonblocking init or split
 * is over. Calls other than abort, destroy and dump wait for that. */
TUTTI_API tutti_status tutti_comm_query(tutti_comm *comm, int *ready);

/* Asks all ranks for their recent calls and what they wait for, and writes that as lines for people
 * to read. Works from any thread, also after a failure, and takes a second at most. The text is cut
 * to fit; 700 bytes a rank are enough. */
TUTTI_API tutti_status tutti_comm_dump(tutti_comm *comm, char *text, size_t capacity);

/* Ends running and later calls with an error, on all ranks. Works from any thread. */
TUTTI_API tutti_status tutti_comm_abort(tutti_comm *comm);

/* Changes this rank's timeout, also for calls that are running. Children that are made later
 * inherit it. Works from any thread. */
TUTTI_API tutti_status tutti_comm_set_timeout(tutti_comm *comm, double seconds);

/* While a call is stalled, the thread that runs it asks `interrupt` at least four times a second.
 * Any answer but 0 fails the communicator with TUTTI_ERR_ABORTED. It must not call Tutti. NULL
 * removes it. Set it while the communicator is idle. */
typedef int tutti_interrupt(void *context);
TUTTI_API tutti_status tutti_comm_set_interrupt(tutti_comm *comm, tutti_interrupt *interrupt,
                                                void *context);

/* Frees the communicator and its tutti_mem_alloc memory. It waits for the calls that this rank has
 * queued in streams, and for nothing else. It aborts an init that is not over. Requests that are
 * left fail, and are still to be freed by a wait or a cancel. If a call in a device's stream fails
 * during the wait, it returns that error, having freed all the same. */
TUTTI_API tutti_status tutti_comm_destroy(tutti_comm *comm);

/* Explains the communicator's last error, or with NULL this thread's. Never returns NULL. */
TUTTI_API const char *tutti_last_error(const tutti_comm *comm);

/* ---- Memory ---- */

/* Memory that the communicator's other ranks on this host read without a copy. Not collective. */
TUTTI_API tutti_status tutti_mem_alloc(tutti_comm *comm, size_t bytes, void **ptr);
TUTTI_API tutti_status tutti_mem_free(tutti_comm *comm, void *ptr);

/* Lets peers on this host read a CUDA buffer of the caller's without a copy. Other memory is
 * accepted, and stays as it is. Not collective. Deregister a buffer before it is freed. */
TUTTI_API tutti_status tutti_mem_register(tutti_comm *comm, void *ptr, size_t bytes);
TUTTI_API tutti_status tutti_mem_deregister(tutti_comm *comm, void *ptr);

/* ---- Operators ---- */

/* A sum in which this rank's input is first multiplied by `*scalar`, which is of type `dtype` and
 * is read now. Each rank makes its own. Calls that were made with it outlive its destruction. */
TUTTI_API tutti_status tutti_op_create_premul_sum(tutti_op *op, const void *scalar,
                                                  tutti_dtype dtype, tutti_comm *comm);
/* The same, but `scalar` is in the device's memory, and each call reads it when it runs. Not on
 * OpenCL. */
TUTTI_API tutti_status tutti_op_create_premul_sum_at(tutti_op *op, const void *scalar,
                                                     tutti_dtype dtype, tutti_comm *comm);
/* Frees an operator of either kind. */
TUTTI_API tutti_status tutti_op_destroy(tutti_op op, tutti_comm *comm);

/* ---- Host streams. A call with one returns at once, and runs after the stream's earlier calls. */

/* Makes an empty stream, which serves any communicator on the host. */
TUTTI_API tutti_status tutti_stream_create(tutti_stream **stream);
/* Waits as tutti_stream_wait does, then frees it whatever the status. */
TUTTI_API tutti_status tutti_stream_destroy(tutti_stream *stream);

/* Waits until the stream is empty. Returns its first error since it last reported one. */
TUTTI_API tutti_status tutti_stream_wait(tutti_stream *stream);
/* The same if the stream is empty, with `*done` set to 1. Otherwise TUTTI_OK, and 0. */
TUTTI_API tutti_status tutti_stream_query(tutti_stream *stream, int *done);

/* Calls `callback` once the stream's earlier calls are over, and holds up its later ones meanwhile.
 * It runs on a thread of the library, or on this one if the stream is empty. It may queue calls,
 * but any that would block are refused. It then counts as a thread that uses the communicator: if
 * another is in a call on it, one of the two gets TUTTI_ERR_USAGE. */
typedef void tutti_callback(tutti_status status, void *context);
TUTTI_API tutti_status tutti_stream_callback(tutti_stream *stream, tutti_callback *callback,
                                             void *context);

/* ---- Graphs ---- */

/* This thread's collectives, sends, receives and groups between the two are checked and planned,
 * and kept in order instead of run. Their streams are ignored. */
TUTTI_API tutti_status tutti_graph_begin(void);
TUTTI_API tutti_status tutti_graph_end(tutti_graph **graph);

/* Runs the calls on the buffers that they were given, one call or group after another. Peers may
 * make the same calls without a graph. */
TUTTI_API tutti_status tutti_graph_launch(tutti_graph *graph, void *stream);
/* Launches that are queued still run. */
TUTTI_API tutti_status tutti_graph_destroy(tutti_graph *graph);

/* ---- Groups ---- */

/* Calls and inits between the two start together at the outermost end. Per thread. If one of
 * them is refused, none runs, and the end returns that error again. */
TUTTI_API tutti_status tutti_group_start(void);
TUTTI_API tutti_status tutti_group_end(void);
/* Comes in place of tutti_group_end. No call of the outermost group runs. */
TUTTI_API tutti_status tutti_group_cancel(void);

/* ---- Collectives. Counts are elements. With a NULL stream a call blocks until it is done, except
 * on CUDA, where NULL is the legacy default stream. ---- */

/* Every rank gets the reduction of all ranks' `send`. */
TUTTI_API tutti_status tutti_allreduce(const void *send, void *recv, size_t count,
                                       tutti_dtype dtype, tutti_op op, tutti_comm *comm,
                                       void *stream);

/* Only the root gets it; elsewhere `recv` may be NULL. */
TUTTI_API tutti_status tutti_reduce(const void *send, void *recv, size_t count, tutti_dtype dtype,
                                    tutti_op op, int root, tutti_comm *comm, void *stream);

/* Every rank gets the root's `send`; elsewhere `send` may be NULL. */
TUTTI_API tutti_status tutti_broadcast(const void *send, void *recv, size_t count,
                                       tutti_dtype dtype, int root, tutti_comm *comm, void *stream);

/* Every rank gets rank r's `count` elements at recv + r * count. */
TUTTI_API tutti_status tutti_allgather(const void *send, void *recv, size_t count,
                                       tutti_dtype dtype, tutti_comm *comm, void *stream);

/* Rank r gets the reduction of all ranks' `count` elements at send + r * count. */
TUTTI_API tutti_status tutti_reduce_scatter(const void *send, void *recv, size_t count,
                                            tutti_dtype dtype, tutti_op op, tutti_comm *comm,
                                            void *stream);

/* Rank r's `count` elements at send + p * count go to rank p, at recv + r * count. */
TUTTI_API tutti_status tutti_alltoall(const void *send, void *recv, size_t count, tutti_dtype dtype,
                                      tutti_comm *comm, void *stream);

/* The root gets rank r's `count` elements at recv + r * count; elsewhere `recv` may be NULL. */
TUTTI_API tutti_status tutti_gather(const void *send, void *recv, size_t count, tutti_dtype dtype,
                                    int root, tutti_comm *comm, void *stream);

/* Rank r gets the root's `count` elements at send + r * count; elsewhere `send` may be NULL. */
TUTTI_API tutti_status tutti_scatter(const void *send, void *recv, size_t count, tutti_dtype dtype,
                                     int root, tutti_comm *comm, void *stream);

/* No rank leaves before all have entered. */
TUTTI_API tutti_status tutti_barrier(tutti_comm *comm, void *stream);

/* Matched in order for each pair of ranks. A send may wait for its receive, so put exchanges in a
 * group. */
TUTTI_API tutti_status tutti_send(const void *buf, size_t count, tutti_dtype dtype, int peer,
                                  tutti_comm *comm, void *stream);
TUTTI_API tutti_status tutti_recv(void *buf, size_t count, tutti_dtype dtype, int peer,
                                  tutti_comm *comm, void *stream);

/* ---- Tagged messages, between ranks on the host device. They start at once, outside any stream or
 * group, and never match tutti_send and tutti_recv. Any thread may make these calls at any time. */

enum { TUTTI_ANY_PEER = -1 };

/* What has arrived; for a send, its own peer, tag and count. */
typedef struct tutti_message_info {
    int peer, tag;
    size_t count;
} tutti_message_info;

/* `tag` is 0 or more. Messages match by peer and tag, in order within each. `buf` is the library's
 * until the request has been freed. */
TUTTI_API tutti_status tutti_isend(const void *buf, size_t count, tutti_dtype dtype, int peer,
                                   int tag, tutti_comm *comm, tutti_request **request);
/* `peer` may be TUTTI_ANY_PEER. A shorter message fits. A longer one, or one of another type, fails
 * the communicator with TUTTI_ERR_MISMATCH. */
TUTTI_API tutti_status tutti_irecv(void *buf, size_t count, tutti_dtype dtype, int peer, int tag,
                                   tutti_comm *comm, tutti_request **request);

/* Waits for `seconds` at most, and with 0 only polls. If they run out it returns TUTTI_ERR_TIMEOUT,
 * and the request and the communicator stay usable. Any other result frees the request. With
 * negative seconds it waits as any call does: the communicator's timeout then fails the
 * communicator, and frees the request too. `info` may be NULL. */
TUTTI_API tutti_status tutti_request_wait(tutti_request *request, double seconds,
                                          tutti_message_info *info);
/* Frees the request, and gives its buffer back. A send arrives whole or not at all, and the message
 * that a receive had matched goes to the next receive. */
TUTTI_API tutti_status tutti_request_cancel(tutti_request *request);

/* ---- One-sided calls. Those to one peer run in the order that they were made, and the peer need
 * not be in a call. */

/* By all ranks, in the order of their collectives. The bytes lie in memory from tutti_mem_alloc,
 * or in a registered buffer. Their number may differ among the ranks, and may be 0. */
TUTTI_API tutti_status tutti_window_create(tutti_comm *comm, void *ptr, size_t bytes,
                                           tutti_window **window);
/* By all ranks likewise. Every rank's puts have then arrived. It ends the window even if the
 * communicator has failed, and so does the end of the communicator. */
TUTTI_API tutti_status tutti_window_destroy(tutti_window *window);
/* In place of that, by one rank that knows all accesses to be over. It waits for no other. An
 * access that is not over fails the communicator. */
TUTTI_API tutti_status tutti_window_detach(tutti_window *window);

/* `offset` is in bytes. When a put is over, `buf` is free, but the data may still be on its way. */
TUTTI_API tutti_status tutti_put(const void *buf, size_t count, tutti_dtype dtype, int peer,
                                 tutti_window *window, size_t offset, tutti_comm *comm,
                                 void *stream);
TUTTI_API tutti_status tutti_get(void *buf, size_t count, tutti_dtype dtype, int peer,
                                 tutti_window *window, size_t offset, tutti_comm *comm,
                                 void *stream);
/* Arrives after this rank's earlier puts to that peer. */
TUTTI_API tutti_status tutti_signal(int peer, tutti_comm *comm, void *stream);
/* Waits until `count` more signals from that peer have arrived. */
TUTTI_API tutti_status tutti_wait_signal(int peer, size_t count, tutti_comm *comm, void *stream);

/* ---- Per-rank counts. Rank r's block has counts[r] elements and starts offsets[r] elements into
 * its buffer. NULL offsets pack the blocks in rank order. The arrays are free again on return. */

/* All ranks give the same counts. `send` holds this rank's block. */
TUTTI_API tutti_status tutti_allgatherv(const void *send, void *recv, const size_t *counts,
                                        const size_t *offsets, tutti_dtype dtype, tutti_comm *comm,
                                        void *stream);

/* All ranks give the same counts. `recv` gets this rank's block. */
TUTTI_API tutti_status tutti_reduce_scatterv(const void *send, void *recv, const size_t *counts,
                                             const size_t *offsets, tutti_dtype dtype, tutti_op op,
                                             tutti_comm *comm, void *stream);

/* Block p of `send` goes to rank p, and block p of `recv` comes from it. */
TUTTI_API tutti_status tutti_alltoallv(const void *send, const size_t *send_counts,
                                       const size_t *send_offsets, void *recv,
                                       const size_t *recv_counts, const size_t *recv_offsets,
                                       tutti_dtype dtype, tutti_comm *comm, void *stream);

/* In these two, the arrays and their buffer matter only at the root. */
TUTTI_API tutti_status tutti_gatherv(const void *send, size_t send_count, void *recv,
                                     const size_t *recv_counts, const size_t *recv_offsets,
                                     tutti_dtype dtype, int root, tutti_comm *comm, void *stream);
TUTTI_API tutti_status tutti_scatterv(const void *send, const size_t *send_counts,
                                      const size_t *send_offsets, void *recv, size_t recv_count,
                                      tutti_dtype dtype, int root, tutti_comm *comm, void *stream);

/* ---- A matmul and a collective in one, which overlap. Matrices are row-major and dense, and of
 * type float16, bfloat16, float32 or float64. `b` is k x n. `bias` is NULL, or n elements that are
 * added to every row of the result. `c` overlaps no input. All ranks give the same m, n and k. */

/* For `flags`: the matrix is stored transposed, so `b` as n x k. */
enum { TUTTI_TRANSPOSE_A = 1, TUTTI_TRANSPOSE_B = 2 };

/* `a` is m x k. Every rank gets the sum of all ranks' a x b, plus rank 0's bias. */
TUTTI_API tutti_status tutti_matmul_allreduce(const void *a, const void *b, const void *bias,
                                              void *c, size_t m, size_t n, size_t k,
                                              tutti_dtype dtype, unsigned flags, tutti_comm *comm,
                                              void *stream);

/* `a` has m rows for each rank. Rank r gets the m rows of that sum from row r * m on. */
TUTTI_API tutti_status tutti_matmul_reduce_scatter(const void *a, const void *b, const void *bias,
                                                   void *c, size_t m, size_t n, size_t k,
                                                   tutti_dtype dtype, unsigned flags,
                                                   tutti_comm *comm, void *stream);

/* `a` is m x k. From row r * m on, `c` gets rank r's `a` times this rank's `b`, plus its bias. All
 * ranks transpose `a`, or none. */
TUTTI_API tutti_status tutti_allgather_matmul(const void *a, const void *b, const void *bias,
                                              void *c, size_t m, size_t n, size_t k,
                                              tutti_dtype dtype, unsigned flags, tutti_comm *comm,
                                              void *stream);

/* ---- Mixtures of experts. All arrays are dense, and in the device's memory. ---- */

/* By all ranks, with the same figures. Rank r owns the r-th of equal runs of the experts. */
TUTTI_API tutti_status tutti_experts_create(tutti_comm *comm, size_t nexperts, size_t top_k,
                                            size_t hidden, size_t max_tokens,
                                            tutti_experts **experts);
/* Not collective. Queued calls still run. It frees the saved routings too, and the end of the
 * communicator does all that. */
TUTTI_API tutti_status tutti_experts_destroy(tutti_experts *experts);

/* Collective. `tokens` is [ntokens, hidden], and `choices` [ntokens, top_k], where -1 picks no
 * expert. `out` is [local experts, nranks x max_tokens, hidden]. Expert e gets counts[e] rows from
 * row 0 on, by source rank and then by token, and its other rows are not touched. A choice that is
 * out of range, or a token's second of one expert, fails the communicator. */
TUTTI_API tutti_status tutti_dispatch(const void *tokens, size_t ntokens, tutti_dtype dtype,
                                      const int64_t *choices, void *out, int32_t *counts,
                                      tutti_experts *experts, void *stream);
/* The same, but each token takes its row of `scales` along, which is [ntokens, nscales].
 * `out_scales` is [local experts, nranks x max_tokens, nscales]. */
TUTTI_API tutti_status tutti_dispatch_scaled(const void *tokens, const float *scales,
                                             size_t nscales, size_t ntokens, tutti_dtype dtype,
                                             const int64_t *choices, void *out, float *out_scales,
                                             int32_t *counts, tutti_experts *experts, void *stream);

/* Collective, and undoes the last dispatch. `in` is laid out as its `out`, of any float type, and
 * `weights` as its choices. Row t of `out` is the weighted sum of token t's rows: from +0, in the
 * order of its choices, in float32 unless the type is float64, and rounded once. */
TUTTI_API tutti_status tutti_combine(const void *in, const float *weights, void *out,
                                     tutti_dtype dtype, tutti_experts *experts, void *stream);

/* How many tokens a combine that is made now would give. */
TUTTI_API tutti_status tutti_experts_tokens(tutti_experts *experts, size_t *ntokens);

/* Keeps the last dispatch's routing, which a restore makes the last again, as often as needed. None
 * of the three waits, copies or involves another rank. */
TUTTI_API tutti_status tutti_experts_save(tutti_experts *experts, tutti_routing **routing);
TUTTI_API tutti_status tutti_experts_restore(tutti_experts *experts, tutti_routing *routing);
TUTTI_API tutti_status tutti_routing_free(tutti_routing *routing);

#ifdef __cplusplus
}
#endif

#endif
