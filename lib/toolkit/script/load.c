#include "toolkit/script/load.h"

#include "toolkit/script/loaded.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 256 << 20 };

/* It only grows, and so needs no lock that a fork could leave held. Threads that load the same at
 * once may each add it. */
static _Atomic(tt_loaded *) all_loaded;

typedef TT_VECTOR(char) byte_list;

static tutti_status read_stream(FILE *stream, const char *path, byte_list *bytes, tt_error *error)
{
    struct stat about;
    bool too_large = fstat(fileno(stream), &about) == 0 && about.st_size > MAX_FILE_BYTES;
    for (bool more = true; more && !too_large; more = !feof(stream)) {
        if (bytes->count + 1 >= bytes->capacity &&
            !tt_vector_grow(&bytes->items, &bytes->capacity, 1))
            return tt_fail_memory(error);
        size_t room = TT_MIN(bytes->capacity - 1, MAX_FILE_BYTES + 1) - bytes->count;
        bytes->count += fread(bytes->items + bytes->count, 1, room, stream);
        bytes->items[bytes->count] = '\0';
        if (ferror(stream))
            return tt_fail_in(error, path, 0, "cannot read it: %s", strerror(errno));
        too_large = bytes->count > MAX_FILE_BYTES;
    }
    return too_large
               ? tt_fail_in(error, path, 0, "the file is larger than %d MiB", MAX_FILE_BYTES >> 20)
               : TUTTI_OK;
}

static tutti_status read_either(tt_script *script, const char *text, tt_error *error)
{
    if (text[strspn(text, " \t\r\n")] != '<')
        return tt_script_read(script, text, error);
#ifdef TT_HAVE_EXPAT
    return tt_script_read_msccl(script, text, error);
#else
    return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                   "%s: this build reads no XML, since it lacks expat", script->source);
#endif
}

tutti_status tt_script_parse(tt_script *script, const char *bytes, size_t size, tt_error *error)
{
    char *cleaned = NULL;
    /* A larger one comes from a program. */
    if (size <= TT_MAX_FILE_BYTES)
        TT_TRY(tt_text_clean(script->source, bytes, size, &cleaned, error));
    else if (strlen(bytes) != size)
        return tt_script_fail(script, error, 0, "this is not text in UTF-8");
    const char *text = cleaned ? cleaned : bytes + (strncmp(bytes, "\ufeff", 3) == 0 ? 3 : 0);
    tutti_status status = read_either(script, text, error);
    free(cleaned);
    return status;
}

typedef struct file {
    tt_loaded loaded;
    tt_script script;
    char path[];
} file;

static tutti_status find_in_file(tt_loaded *self, const tt_request *request,
                                 const tt_script **script, tt_error *error)
{
    (void)request, (void)error;
    *script = &((const file *)self)->script;
    return TUTTI_OK;
}

static tutti_status open_file(const char *path, const byte_list *bytes, tt_loaded **loaded,
                              tt_collective *collective, tt_error *error)
{
    size_t path_bytes = strlen(path) + 1;
    file *f = calloc(1, sizeof *f + path_bytes);
    if (!f)
        return tt_fail_memory(error);
    tt_script *script = &f->script;
    script->source = memcpy(f->path, path, path_bytes);
    tutti_status status = tt_script_parse(script, bytes->items, bytes->count, error);
    if (status == TUTTI_OK)
        status = tt_script_prove(script, error);
    if (status != TUTTI_OK) {
        tt_script_free(script);
        free(f);
        return status;
    }
    f->loaded = (tt_loaded){{f->path, "a schedule file", .rank_order = script->verdict.rank_order,
                             .digest = tt_script_digest(script), .nranks = script->nranks,
                             .root = script->root},
                            .find = find_in_file};
    *loaded = &f->loaded;
    *collective = script->collective;
    return TUTTI_OK;
}

static void replay(tt_builder *builder, const tt_request *request)
{
    tt_loaded *loaded = (tt_loaded *)request->algorithm;
    const tt_script *script;
    tt_error error;
    tutti_status status = loaded->find(loaded, request, &script, &error);
    tt_check_memory(builder, status != TUTTI_ERR_SYSTEM);
    if (status == TUTTI_OK)
        tt_script_replay(script, builder, request);
    else
        tt_refuse(builder, "%s", error.text);
}

static tutti_status admit(const char *path, bool is_plugin, const byte_list *bytes,
                          const tt_algorithm **algorithm, tt_error *error)
{
    uint64_t content = tt_hash(TT_HASH_SEED, bytes->items, bytes->count);
    uint64_t key = tt_hash(content, path, strlen(path));
    tt_loaded *loaded = all_loaded;
    while (loaded && loaded->key != key)
        loaded = loaded->next;
    if (!loaded) {
        tt_collective collective;
        TT_TRY(is_plugin
                   ? tt_plugin_open(path, bytes->items, bytes->count, &loaded, &collective, error)
                   : open_file(path, bytes, &loaded, &collective, error));
        loaded->algorithm.build[collective] = replay;
        loaded->algorithm.digest = (is_plugin ? content : loaded->algorithm.digest) | 1;
        for (const tt_loaded *old = all_loaded; old; old = old->next) {
            /* The loader has handed back the code that it already had. */
            if (old->algorithm.name == loaded->algorithm.name &&
                old->algorithm.digest != loaded->algorithm.digest) {
                free(loaded);
                return tt_fail_in(error, path, 0,
                                  "the plug-in has changed since this process loaded it");
            }
        }
        loaded->key = key;
        loaded->next = all_loaded;
        while (!atomic_compare_exchange_weak(&all_loaded, &loaded->next, loaded)) {
        }
    }
    *algorithm = &loaded->algorithm;
    return TUTTI_OK;
}

tutti_status tt_script_load(const char *path, bool is_plugin, const tt_algorithm **algorithm,
                            tt_error *error)
{
    if (is_plugin && getauxval(AT_SECURE))
        return tt_fail_in(error, path, 0, "a program with raised privileges loads no plug-in");
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return tt_fail_in(error, path, 0, "cannot open it: %s", strerror(errno));
    byte_list bytes = {0};
    tutti_status status = read_stream(stream, path, &bytes, error);
    fclose(stream);
    if (status == TUTTI_OK)
        status = admit(path, is_plugin, &bytes, algorithm, error);
    free(bytes.items);
    return status;
}

tutti_status tt_algorithm_prove(const tt_algorithm *algorithm, tt_request request,
                                tt_ensemble *ensemble, tt_verdict *verdict, tt_error *error)
{
    TT_TRY(tt_ensemble_build(ensemble, algorithm, request, error));
    if (!algorithm->digest)
        return tt_verify_placements(ensemble->placements, ensemble->nranks, verdict, error);
    const tt_script *script;
    tt_loaded *loaded = (tt_loaded *)algorithm;
    TT_TRY(loaded->find(loaded, &request, &script, error));
    *verdict = script->verdict;
    return TUTTI_OK;
}
