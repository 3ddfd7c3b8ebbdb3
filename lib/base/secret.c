#include "base/secret.h"

#include <stdint.h>

/* libsodium's, which needs no sodium_init. Declared here, so that a machine that has only the
 * library, and not its headers, can build Tutti. */
int crypto_shorthash_siphashx24(unsigned char *out, const unsigned char *in,
                                unsigned long long bytes, const unsigned char *key);

/* The key and the result are in the host's byte order, which all ranks of a job share. */
tt_secret tt_sign(tt_secret secret, const void *data, size_t bytes)
{
    tt_secret signature;
    crypto_shorthash_siphashx24((unsigned char *)&signature, data, bytes,
                                (const unsigned char *)&secret);
    return signature;
}

void tt_mask(void *data, size_t bytes, tt_secret key)
{
    key = tt_secret_for(key, "ids");
    for (uint64_t at = 0; at < bytes; at += sizeof key) {
        tt_secret pad = tt_sign(key, &at, sizeof at);
        for (size_t i = 0; i < sizeof pad && at + i < bytes; i++)
            ((unsigned char *)data)[at + i] ^= (unsigned char)(pad >> 8 * i);
    }
}
