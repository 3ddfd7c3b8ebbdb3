/* What a config and the environment ask for, checked. */
#pragma once

#include "base/setting.h"
#include "load/algorithm.h"
#include "ports/backends.h"
#include "select/select.h"

typedef enum tt_log_level { TT_LOG_OFF, TT_LOG_WARN, TT_LOG_INFO, TT_LOG_TRACE } tt_log_level;

typedef struct tt_settings {
    const tt_device_ops *device;
    tt_device_params device_params;
    unsigned transports; /* a bit for each of tt_transports that may be used */
    double timeout;
    int threads; /* the most that work on one call */
    tt_zero_copy zero_copy;
    tt_forced forced;
    tt_plugins plugins;
    const tt_tuning *tuning; /* or NULL */
    bool reproducible, nonblocking;
    bool continues;      /* a device's stream goes on past a failed call */
    char topology[1024]; /* as for tt_topology_load, or empty */
    tt_log_level log_level;
} tt_settings;

/* `config` may be NULL. */
tutti_status tt_settings_read(tt_settings *settings, const tutti_config *config, tt_error *error);
