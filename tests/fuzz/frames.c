/* An input is what comes in on a TCP link, whose paths are socket pairs. Its first byte says how
 * many paths there are and whether messages have a landing, and three more what size they should
 * have. Records follow: a byte for the path, a byte for the length, and the bytes. With a path of
 * 128 or more, the length is instead that of a run of zeros, in units of 512 bytes. */
#include "check.h"
#include "tcp/internal.h"

#include <sys/socket.h>

bool tt_tcp_take_path(tt_tcp_link *link, uint32_t path)
{
    (void)path;
    tt_tcp_break(link, EPROTO);
    return false;
}

void tt_tcp_spread(tt_tcp_link *link)
{
    link->spread = true;
}

static void receive_all(tt_tcp_link *link, size_t bytes, void *landing, size_t *unread)
{
    for (tt_message message;
         !link->base.broken && tt_tcp_peek(&link->base, bytes, landing, &message);
         tt_tcp_release(&link->base)) {
        size_t whole = sizeof(tt_tcp_header) + bytes;
        link->base.broken = message.bytes != bytes;
        /* No message counts as here before all its bytes are. */
        if (!link->base.broken && *unread < whole)
            abort();
        *unread -= whole;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char zeros[255 * 512];
    if (size < 4)
        return 0;
    int paths = 1 + data[0] % TT_TCP_PATHS, senders[TT_TCP_PATHS];
    size_t bytes = (data[1] | data[2] << 8 | data[3] << 16) % (1 << 17), unread = 0;
    void *landing = data[0] & 128 ? malloc(bytes + !bytes) : NULL;
    tt_tcp_link link = {.tcp = &(tt_tcp){.has_paths = paths > 1}};
    for (int r = 0; r < TT_TCP_PATHS; r++) {
        int pair[2] = {-1, -1};
        if (r < paths && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) != 0)
            abort();
        link.in[r].socket = pair[0];
        senders[r] = pair[1];
    }
    for (size_t at = 4; at + 2 <= size;) {
        bool run = data[at] & 128;
        size_t length = run ? data[at + 1] * (size_t)512 : TT_MIN(data[at + 1], size - at - 2);
        ssize_t sent = send(senders[(data[at] & 127) % paths],
                            run ? (const void *)zeros : data + at + 2, length, 0);
        unread += sent > 0 ? (size_t)sent : 0;
        at += 2 + (run ? 0 : length);
        receive_all(&link, bytes, landing, &unread);
    }
    for (int r = 0; r < paths; r++) {
        tt_descriptor_close(&link.in[r].socket);
        tt_descriptor_close(&senders[r]);
    }
    free(link.buffer);
    free(landing);
    return 0;
}
