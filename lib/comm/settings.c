#include "comm/settings.h"

#include "base/util.h"
#include "load/forced.h"
#include "load/tuning.h"
#include "progress/crew.h"

#include <locale.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_TIMEOUT 600.0
/* More would cut the largest message into pieces that are hardly worth handing over. */
#define DEFAULT_THREADS 8

/* A name that Tutti knows but this build lacks is unsupported; any other is a mistake. */
static tutti_status refuse_backend(const char *source, const char *kind, const char *name,
                                   const char *built, tt_error *error)
{
    bool known = strcmp(kind, "device") == 0
                     ? strcmp(name, "cuda") == 0 || strcmp(name, "opencl") == 0
                     : strcmp(name, "ucx") == 0;
    return tt_fail(error, known ? TUTTI_ERR_UNSUPPORTED : TUTTI_ERR_ARGUMENT,
                   "%s: %s %s \"%.100s\"; choose from %s", source,
                   known ? "this build has no" : "unknown", kind, name, built);
}

static tutti_status read_device(tt_settings *settings, const tutti_config *config, tt_error *error)
{
    const char *source = config->device ? "config.device" : "TUTTI_DEVICE";
    const char *text = config->device ? config->device : tt_setting(source);
    text = text ? text : tt_devices[0]->name;
    char name[101], built[100] = "";
    size_t length = strcspn(text, ":");
    snprintf(name, sizeof name, "%.*s", (int)TT_MIN(length, 100), text);
    for (const tt_device_ops *const *entry = tt_devices; *entry; entry++) {
        if (strcmp(name, (*entry)->name) == 0)
            settings->device = *entry;
        tt_append(built, sizeof built, "%s%s", *built ? ", " : "", (*entry)->name);
    }
    if (!settings->device)
        return refuse_backend(source, "device", name, built, error);
    tt_device_params *params = &settings->device_params;
    bool is_host = settings->device == tt_devices[0];
    const char *place = text + length + (text[length] == ':');
    if (text[length] && (is_host || !*place || strlen(place) >= sizeof params->place))
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "%s: there is no device \"%.100s\"; `tutti info` lists them", source, text);
    if (is_host && config->context)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "config.context is set, but the device is host");
    snprintf(params->place, sizeof params->place, "%s", place);
    params->context = config->context;
    return TUTTI_OK;
}

static tutti_status read_memory_kind(tt_settings *settings, const char *name, tt_error *error)
{
    static const char *const names[] = {"coarse", "fine", "host"};
    for (tt_memory_kind kind = 0; kind < TT_LENGTH(names); kind++) {
        settings->device_params.memory = kind;
        if (!name || strcmp(name, names[kind]) == 0)
            return TUTTI_OK;
    }
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "config.memory: unknown kind \"%.100s\"; choose from coarse, fine, host", name);
}

static tutti_status allow_transport(tt_settings *settings, const char *source, const char *name,
                                    tt_error *error)
{
    char built[100] = "";
    for (unsigned i = 0; tt_transports[i]; i++) {
        if (strcasecmp(name, tt_transports[i]->name) == 0) {
            settings->transports |= 1U << i;
            return TUTTI_OK;
        }
        tt_append(built, sizeof built, "%s%s", i ? ", " : "", tt_transports[i]->name);
    }
    return refuse_backend(source, "transport", name, built, error);
}

static tutti_status read_transport(tt_settings *settings, const char *given, tt_error *error)
{
    const char *source = given ? "config.transport" : "TUTTI_TRANSPORT";
    const char *list = given ? given : tt_setting(source);
    for (unsigned i = 0; !list && tt_transports[i]; i++)
        if (!tt_transports[i]->is_default || tt_transports[i]->is_default())
            settings->transports |= 1U << i;
    for (; list; list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL) {
        char name[101];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(list, ","), list);
        TT_TRY(allow_transport(settings, source, name, error));
    }
    return TUTTI_OK;
}

/* In the C locale, since the program's may have a decimal comma. NaN for anything else. */
static double read_number(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end;
    double value = strtod_l(text, &end, plain);
    freelocale(plain);
    return *end == '\0' ? value : NAN;
}

static tutti_status read_timeout(tt_settings *settings, double given, tt_error *error)
{
    const char *text = tt_setting("TUTTI_TIMEOUT");
    settings->timeout = given != 0 ? given : text ? read_number(text) : DEFAULT_TIMEOUT;
    if (settings->timeout > 0 && isfinite(settings->timeout))
        return TUTTI_OK;
    if (given != 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "config.timeout: %g is not a positive number of seconds", given);
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "TUTTI_TIMEOUT: \"%.100s\" is not a positive number of seconds", text);
}

static tutti_status read_log_level(tt_settings *settings, tt_error *error)
{
    static const char *const names[] = {"off", "warn", "info", "trace"};
    const char *text = tt_setting("TUTTI_DEBUG");
    for (tt_log_level level = 0; level < TT_LENGTH(names); level++) {
        settings->log_level = level;
        if (!text || strcasecmp(text, names[level]) == 0 ||
            (text[0] == (char)('0' + level) && !text[1]))
            return TUTTI_OK;
    }
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "TUTTI_DEBUG: unknown level \"%.100s\"; choose from off, warn, info, trace",
                   text);
}

static tutti_status read_reproducible(tt_settings *settings, int given, tt_error *error)
{
    const char *text = tt_setting("TUTTI_REPRODUCIBLE");
    settings->reproducible = given || (text && strcmp(text, "1") == 0);
    if (!text || settings->reproducible || strcmp(text, "0") == 0)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "TUTTI_REPRODUCIBLE: \"%.100s\" is not 0 or 1", text);
}

static tutti_status read_kernel_limits(tt_device_params *params, tt_error *error)
{
    const char *access = tt_setting("TUTTI_PEER_ACCESS"), *blocks = tt_setting("TUTTI_CUDA_BLOCKS");
    params->no_peer_access = access && strcmp(access, "0") == 0;
    if (access && !params->no_peer_access && strcmp(access, "1") != 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT, "TUTTI_PEER_ACCESS: \"%.100s\" is not 0 or 1",
                       access);
    if (!blocks)
        return TUTTI_OK;
    double count = read_number(blocks);
    if (!(count >= 1 && count <= 32) || count != floor(count))
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "TUTTI_CUDA_BLOCKS: \"%.100s\" is not a whole number from 1 to 32", blocks);
    params->blocks = (int)count;
    return TUTTI_OK;
}

static tutti_status read_threads(tt_settings *settings, tt_error *error)
{
    const char *text = tt_setting("TUTTI_THREADS");
    double count = text ? read_number(text) : DEFAULT_THREADS;
    if (!(count >= 1 && count <= TT_MOST_CORES) || count != floor(count))
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "TUTTI_THREADS: \"%.100s\" is not a whole number from 1 to %d", text,
                       TT_MOST_CORES);
    settings->threads = (int)count;
    return TUTTI_OK;
}

static tutti_status read_zero_copy(tt_settings *settings, tt_error *error)
{
    static const char *const names[] = {"auto", "always", "never"};
    const char *text = tt_setting("TUTTI_ZERO_COPY");
    for (tt_zero_copy choice = 0; choice < TT_LENGTH(names); choice++) {
        settings->zero_copy = choice;
        if (!text || strcasecmp(text, names[choice]) == 0)
            return TUTTI_OK;
    }
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "TUTTI_ZERO_COPY: unknown choice \"%.100s\"; choose from auto, always, never",
                   text);
}

static tutti_status read_on_failure(tt_settings *settings, const char *given, tt_error *error)
{
    const char *source = given ? "config.on_failure" : "TUTTI_ON_FAILURE";
    const char *text = given ? given : tt_setting(source);
    settings->continues = text && strcasecmp(text, "continue") == 0;
    if (!text || settings->continues || strcasecmp(text, "hold") == 0)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT,
                   "%s: unknown value \"%.100s\"; choose from hold, continue", source, text);
}

/* A file's path is made absolute, since a nonblocking init reads it later. Other names stay as they
 * are. */
static tutti_status read_topology(tt_settings *settings, const char *given, tt_error *error)
{
    const char *source = given ? "config.topology" : "TUTTI_TOPOLOGY";
    const char *name = given ? given : tt_setting(source);
    if (!name || !*name)
        return TUTTI_OK;
    char *path = realpath(name, NULL);
    int length = snprintf(settings->topology, sizeof settings->topology, "%s", path ? path : name);
    free(path);
    if ((size_t)length < sizeof settings->topology)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "%s: the path is too long", source);
}

/* An older program's config is shorter. A newer one's is fine while it sets nothing unknown. */
static tutti_status copy_config(tutti_config *copy, const tutti_config *config, tt_error *error)
{
    *copy = (tutti_config){0};
    if (!config)
        return TUTTI_OK;
    if (config->size < sizeof config->size || config->size > 4096 ||
        config->size % sizeof(void *) != 0)
        return tt_fail(error, TUTTI_ERR_ARGUMENT,
                       "config.size is %zu; start from TUTTI_CONFIG_INIT", config->size);
    memcpy(copy, config, TT_MIN(config->size, sizeof *copy));
    for (size_t i = sizeof *copy; i < config->size; i++)
        if (((const char *)config)[i])
            return tt_fail(error, TUTTI_ERR_UNSUPPORTED,
                           "the config sets a field that is newer than this library");
    return TUTTI_OK;
}

tutti_status tt_settings_read(tt_settings *settings, const tutti_config *config, tt_error *error)
{
    tutti_config given;
    *settings = (tt_settings){0};
    TT_TRY(copy_config(&given, config, error));
    TT_TRY(read_device(settings, &given, error));
    TT_TRY(read_memory_kind(settings, given.memory, error));
    TT_TRY(read_transport(settings, given.transport, error));
    TT_TRY(read_timeout(settings, given.timeout, error));
    TT_TRY(read_reproducible(settings, given.reproducible != 0, error));
    settings->device_params.reproducible = settings->reproducible;
    TT_TRY(read_kernel_limits(&settings->device_params, error));
    TT_TRY(read_threads(settings, error));
    TT_TRY(read_zero_copy(settings, error));
    TT_TRY(read_on_failure(settings, given.on_failure, error));
    settings->nonblocking = given.nonblocking != 0;
    TT_TRY(read_topology(settings, given.topology, error));
    TT_TRY(read_log_level(settings, error));
    TT_TRY(tt_tuning_load(&settings->tuning, error));
    TT_TRY(tt_plugins_load(&settings->plugins, error));
    return tt_forced_parse(&settings->forced,
                           given.algorithm ? given.algorithm : tt_setting("TUTTI_ALGORITHM"),
                           given.algorithm ? "config.algorithm" : "TUTTI_ALGORITHM", error);
}
