/* Libraries that are loaded on first use, so that Tutti runs without them. */
#pragma once

#include "base/error.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* A function's name, and the pointer that is to hold it. A NULL name ends a list. */
typedef struct tt_symbol {
    const char *name;
    void *pointer;
} tt_symbol;

/* Fills all the pointers from a library that was just opened, or failed to. Returns NULL, or the
 * loader's complaint, which lasts until this thread's next call of the loader. */
static inline const char *tt_load_symbols(void *library, const tt_symbol *symbols)
{
    void *found = library;
    for (; found && symbols->name; symbols++) {
        found = dlsym(library, symbols->name);
        memcpy(symbols->pointer, &found, sizeof found);
    }
    return found ? NULL : dlerror();
}

static inline const char *tt_load_library(const char *file, const tt_symbol *symbols)
{
    return tt_load_symbols(dlopen(file, RTLD_NOW | RTLD_LOCAL), symbols);
}

/* Runs `load` once. If that has set `failure`, every caller gets it. */
static inline tutti_status tt_load_once(pthread_once_t *once, void (*load)(void),
                                        const tt_error *failure, tt_error *error)
{
    pthread_once(once, load);
    if (failure->status != TUTTI_OK)
        *error = *failure;
    return failure->status;
}
