/* OpenBLAS, through the standard C interface, so that the build needs none of its files. */
#include "host/blas.h"

#include "base/element.h"
#include "loader/loader.h"

#include <pthread.h>
#include <string.h>

#define LIBRARY "libopenblas.so.0"

enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112 };

#define GEMM_PARAMETERS(type)                                                                      \
    int order, int transpose_a, int transpose_b, int m, int n, int k, type alpha, const void *a,   \
        int lda, const void *b, int ldb, type beta, void *c, int ldc

static struct {
    tt_error error;
    void (*sgemm)(GEMM_PARAMETERS(float));
    void (*dgemm)(GEMM_PARAMETERS(double));
    int (*parallel)(void);
    const tt_host_converter *converter;
    bool serial; /* such a build may have no locks, and give two threads one buffer */
    pthread_mutex_t lock;
} blas = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void renew_lock(void)
{
    pthread_mutex_init(&blas.lock, NULL);
}

static void load_once(void)
{
    const tt_symbol symbols[] = {{"cblas_sgemm", &blas.sgemm},
                                 {"cblas_dgemm", &blas.dgemm},
                                 {"openblas_get_parallel", &blas.parallel},
                                 {0}};
    const char *problem = tt_load_library(LIBRARY, symbols);
    blas.serial = !problem && blas.parallel() == 0;
    if (blas.serial) /* the program's threads do not take the lock, so they get another copy */
        problem = tt_load_symbols(dlmopen(LM_ID_NEWLM, LIBRARY, RTLD_NOW), symbols);
    if (problem) {
        tt_error_set(&blas.error, TUTTI_ERR_UNSUPPORTED,
                     "there is no BLAS: install OpenBLAS (Debian package libopenblas0): %s",
                     problem);
        return;
    }
    blas.converter = tt_host_best_converter();
    pthread_atfork(NULL, NULL, renew_lock);
}

static tutti_status load(tt_device *device, tt_error *error)
{
    (void)device;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return tt_load_once(&once, load_once, &blas.error, error);
}

static tutti_status copy(tt_device *device, tt_matrix to, tt_matrix from, size_t rows,
                         size_t columns, tt_error *error)
{
    (void)device;
    (void)error;
    if (to.pitch == columns && from.pitch == columns) {
        columns *= rows;
        rows = 1;
    }
    size_t to_bytes = tt_dtype_bytes(to.dtype), from_bytes = tt_dtype_bytes(from.dtype);
    for (size_t row = 0; row < rows; row++) {
        void *target = to.data + row * to.pitch * to_bytes;
        const void *source = from.data ? from.data + row * from.pitch * from_bytes : NULL;
        if (!source)
            memset(target, 0, columns * to_bytes);
        else if (to_bytes == from_bytes)
            memcpy(target, source, columns * to_bytes);
        else if (to_bytes > from_bytes)
            blas.converter->widen(target, source, columns, from.dtype);
        else
            blas.converter->narrow(target, source, columns, to.dtype);
    }
    return TUTTI_OK;
}

static tutti_status gemm(tt_device *device, const tt_gemm *g, tt_error *error)
{
    (void)device;
    (void)error;
#define ARGUMENTS                                                                                  \
    ROW_MAJOR, g->a.transposed ? TRANSPOSED : AS_STORED, g->b.transposed ? TRANSPOSED : AS_STORED, \
        (int)g->m, (int)g->n, (int)g->k, 1, g->a.data, (int)g->a.pitch, g->b.data,                 \
        (int)g->b.pitch, g->accumulates, g->c.data, (int)g->c.pitch
    if (blas.serial)
        pthread_mutex_lock(&blas.lock);
    if (g->c.dtype == TUTTI_FLOAT64)
        blas.dgemm(ARGUMENTS);
    else
        blas.sgemm(ARGUMENTS);
    if (blas.serial)
        pthread_mutex_unlock(&blas.lock);
    return TUTTI_OK;
}

const tt_blas_ops tt_host_blas = {
    .lacks_16_bits = true, .block = 1024, .depth = 320, .load = load, .copy = copy, .gemm = gemm};
