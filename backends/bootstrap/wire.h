/* What goes over control connections, in the byte order that the magic number vouches for.
 *
 * A caller opens with HELLO, and the callee replies with ANSWER or REFUSAL. All frames but a
 * refusal are signed. The key is at first the secret, and takes in the HELLO and the ANSWER, with
 * their random numbers. So the ANSWER and the caller's next frame are no replays. */
#pragma once

#include "ports/bootstrap.h"
#include "posix/address.h"

enum {
    TT_WIRE_MAGIC = 0x69747554,
    TT_WIRE_VERSION = 3, /* covers the transports' formats and the schedules too */
    TT_MAX_FIRST_FRAME = 2048,
    TT_MAX_TABLE = 60 << 20,
    TT_MAX_FRAME = 64 << 20,
};

typedef enum tt_frame_kind {
    TT_FRAME_HELLO,   /* tt_hello, and for a mailbox a tt_note. A byte more asks to watch it */
    TT_FRAME_ANSWER,  /* from a mailbox a tt_note, and else empty */
    TT_FRAME_REFUSAL, /* a tt_reception, as one byte */
    TT_FRAME_JOIN,    /* tt_join. The reply is WELCOME or ERROR */
    TT_FRAME_LINE,    /* tt_line_request. The reply is an empty WELCOME or REFUSAL */
    TT_FRAME_WELCOME, /* from a meeting, a tt_welcome */
    TT_FRAME_ROUND,   /* one rank's bytes */
    TT_FRAME_TABLE,   /* a uint64_t n, the sites of the next n ranks, and all ranks' bytes */
    TT_FRAME_LAST,    /* an empty round that ends the meeting */
    TT_FRAME_GIVE_UP, /* a rank's time is up. The reply is an ERROR that says who is missing */
    TT_FRAME_ERROR,   /* tt_error */
    TT_FRAME_GOODBYE, /* tt_goodbye, to a watcher. Empty if the process calls exit */
} tt_frame_kind;

typedef struct tt_frame {
    uint32_t magic; /* every version starts with these two */
    uint16_t version, kind;
    uint64_t bytes; /* that follow */
    tt_secret random, proof;
} tt_frame;

typedef enum tt_purpose { TT_FOR_MEETING, TT_FOR_TABLE, TT_FOR_MAIL, TT_FOR_LINE } tt_purpose;

/* Names what the caller wants. None of it is secret. */
typedef struct tt_hello {
    uint64_t name;     /* an id's serial number, or the digest of a job's name or of a secret */
    uint32_t listener; /* as in the site */
    uint16_t purpose, rank;
} tt_hello;

typedef enum tt_reception {
    TT_REACHED,
    TT_GONE,       /* another process listens there, or none */
    TT_UNKNOWN,    /* the process has nothing of that name */
    TT_DENIED,     /* it has another secret */
    TT_OVERLOADED, /* it is out of descriptors */
    /* These are never sent. */
    TT_OTHER_VERSION,
    TT_RESET, /* as TT_GONE, but that may be the word of a firewall, or of another host */
    TT_EXPIRED,
    TT_NO_RESOURCES, /* in this process */
} tt_reception;

/* The maker derives the secret from the serial number, so it need not remember its ids. */
typedef struct tt_wire_id {
    uint32_t magic, version;
    uint64_t serial;
    tt_secret secret;
    tt_site site;
} tt_wire_id;

typedef struct tt_join {
    tt_site site;
    int32_t nranks, rank;
    double waited;   /* seconds, for its host to listen */
    char caller[80]; /* its process and host, in words */
} tt_join;

typedef struct tt_welcome {
    uint64_t salt;    /* from which the meeting's secret is derived */
    uint64_t network; /* of its host */
} tt_welcome;

/* Names a mailbox that has closed. */
typedef struct tt_goodbye {
    uint64_t name;
    uint32_t rank;
    uint32_t last; /* its process has no other that is watched, and hangs up */
} tt_goodbye;

typedef struct tt_line_request {
    int32_t rank;
    uint32_t number;
} tt_line_request;

_Static_assert(sizeof(tt_wire_id) <= sizeof(tutti_id), "an id holds its fields");
_Static_assert(sizeof(tt_site) == sizeof(tt_contact), "a contact is a site");
_Static_assert(sizeof(tt_hello) + sizeof(tt_note) <= TT_MAX_FIRST_FRAME, "a note comes first");
