/* Stands between Tutti and OpenBLAS, so that a test can hide it or watch its calls. */
#pragma once

#include <criterion/criterion.h>
#include <stdbool.h>

extern bool tt_hide_openblas;
/* If set, runs before each cblas_sgemm of Tutti's. */
extern void (*tt_before_sgemm)(void);

/* Whether a build without locks is loaded only once. Its race is too narrow to hit at will. */
bool tt_openblas_is_shared_unsafely(void);

/* These skip the test. */
void tt_need_openblas(void);
void tt_need_topologies(void);

/* c += a x b, past Tutti. */
void tt_openblas_dgemm(const double *a, size_t pitch, const double *b, double *c, size_t m,
                       size_t n, size_t k);
