/* A job's secret never travels. Its holders show that they have it by signing what they send. */
#pragma once

#include <stddef.h>
#include <string.h>

typedef unsigned __int128 tt_secret;

/* SipHash-2-4 with 128 bits of output. The result tells nothing about the secret. */
tt_secret tt_sign(tt_secret secret, const void *data, size_t bytes);

/* Another secret, for one purpose. */
static inline tt_secret tt_secret_for(tt_secret secret, const char *purpose)
{
    return tt_sign(secret, purpose, strlen(purpose));
}

/* Hides an id under signatures of a counter, or reveals it again. A key must hide only one. */
void tt_mask(void *data, size_t bytes, tt_secret key);
