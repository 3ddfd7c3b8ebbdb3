#include "matmul/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <tutti.h>

#define OPENBLAS "libopenblas.so.0"
#define PARAMETERS(type)                                                                           \
    int order, int transpose_a, int transpose_b, int m, int n, int k, type alpha, const void *a,   \
        int lda, const void *b, int ldb, type beta, void *c, int ldc

bool tt_hide_openblas;
void (*tt_before_sgemm)(void);

static void *open_library(const char *file, int mode)
{
    return ((__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen"))(file, mode);
}

static void *find(const char *name)
{
    void *library = open_library(OPENBLAS, RTLD_NOW);
    return library ? dlsym(library, name) : NULL;
}

/* While it is watched, this program is the library. */
TUTTI_API void *dlopen(const char *file, int mode)
{
    if (!file || strcmp(file, OPENBLAS) != 0 || !(tt_hide_openblas || tt_before_sgemm))
        return open_library(file, mode);
    return open_library(tt_hide_openblas ? "hidden-" OPENBLAS : NULL, mode);
}

TUTTI_API void *dlmopen(Lmid_t space, const char *file, int mode)
{
    if (tt_before_sgemm)
        return open_library(NULL, mode);
    return ((__typeof__(dlmopen) *)dlsym(RTLD_NEXT, "dlmopen"))(space, file, mode);
}

TUTTI_API void cblas_sgemm(PARAMETERS(float));
TUTTI_API void cblas_dgemm(PARAMETERS(double));
TUTTI_API int openblas_get_parallel(void);

void cblas_sgemm(PARAMETERS(float))
{
    tt_before_sgemm();
    ((__typeof__(cblas_sgemm) *)find("cblas_sgemm"))(order, transpose_a, transpose_b, m, n, k,
                                                     alpha, a, lda, b, ldb, beta, c, ldc);
}

void cblas_dgemm(PARAMETERS(double))
{
    ((__typeof__(cblas_dgemm) *)find("cblas_dgemm"))(order, transpose_a, transpose_b, m, n, k,
                                                     alpha, a, lda, b, ldb, beta, c, ldc);
}

int openblas_get_parallel(void)
{
    return 0;
}

void tt_openblas_dgemm(const double *a, size_t pitch, const double *b, double *c, size_t m,
                       size_t n, size_t k)
{
    enum { ROW_MAJOR = 101, AS_STORED = 111 };
    cblas_dgemm(ROW_MAJOR, AS_STORED, AS_STORED, (int)m, (int)n, (int)k, 1, a, (int)pitch, b,
                (int)n, 1, c, (int)n);
}

bool tt_openblas_is_shared_unsafely(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int copies = 0;
    for (char line[1000]; maps && fgets(line, sizeof line, maps);)
        copies += strstr(line, "libopenblas") && strstr(line, " r-xp ");
    if (maps)
        fclose(maps);
    return copies < 2 && ((int (*)(void))find("openblas_get_parallel"))() == 0;
}

void tt_need_openblas(void)
{
    if (!find("cblas_sgemm"))
        cr_skip_test("OpenBLAS is not installed (Debian package libopenblas0-serial)");
}

void tt_need_topologies(void)
{
    if (!TT_READS_YAML)
        cr_skip_test("this build reads no topology files (Debian package libyaml-dev)");
}
