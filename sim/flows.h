/* SimGrid as a flow engine: a clock, timers, and flows that share links by max-min fairness.
 * SimGrid allows a process one set of links and one clock, which never goes back. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "base/error.h"

typedef void tt_callback(void *context);

/* Rates are bytes a second. Links have no latency: SimGrid would share them in its inverse ratio.
 * One without a rate takes no memory, and no flow may use it. */
tutti_status tt_flows_open(const double *rates, size_t nlinks, tt_error *error);

double tt_flows_now(void);

/* Timers of one instant fire in the order that they were set. tt_flows_run reports a failure of
 * either function. */
void tt_flows_after(double delay, tt_callback *callback, void *context);
void tt_flows_start(const uint32_t *links, size_t nlinks, size_t bytes, tt_callback *done,
                    void *context);

/* From a callback: ends tt_flows_run for good, with whatever still runs. */
void tt_flows_stop(void);

/* Makes callbacks until no timer or flow is left. */
tutti_status tt_flows_run(tt_error *error);

#ifdef __cplusplus
}
#endif
