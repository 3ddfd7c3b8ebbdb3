/* The TCP transport: one connection for each pair and channel, made on first use and shared by all
 * bundles. Between hosts with several interfaces, large messages spread over further paths. */
#pragma once

#include "ports/transport.h"

extern const tt_transport_ops tt_tcp_transport;
