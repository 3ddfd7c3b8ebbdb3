/* An input is what comes in on a TCP connection, whose paths are socket pairs. Its first byte says
 * how many paths there are and whether messages have a landing, and three more what size they
 * should have. Records follow: a byte for the path, a byte for the length, and the bytes. With a
 * path of 128 or more, the length is instead that of a run of zeros, in units of 512 bytes. Frames
 * with key 0 are for the link that reads, those with key 1 for a sibling, and the rest for nobody.
 */
#include "check.h"
#include "tcp/internal.h"

#include <sys/socket.h>

static void receive_all(tt_link *link, size_t bytes, void *landing, size_t *unread)
{
    for (tt_message message; !link->broken && tt_tcp_peek(link, bytes, landing, &message);) {
        size_t whole = sizeof(tt_tcp_header) + bytes;
        if ((link->broken = message.bytes != bytes))
            return;
        /* No message counts as here before all its bytes are. */
        if (*unread < whole)
            abort();
        *unread -= whole;
        tt_tcp_release(link);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char zeros[255 * 512];
    static tt_tcp_root root;
    tt_error error;
    if (size < 4)
        return 0;
    tt_dlist_init(&root.generations);
    int paths = 1 + data[0] % TT_TCP_PATHS, senders[TT_TCP_PATHS + 1];
    size_t bytes = (data[1] | data[2] << 8 | data[3] << 16) % (1 << 17), unread = 0;
    void *landing = data[0] & 128 ? malloc(bytes + !bytes) : NULL;
    tt_tcp_connection *c = calloc(1, sizeof *c);
    tt_bundle *bundles[2];
    if (!c || tt_tcp_open_bundle(&root.base, (tt_bundle_name){0, 0}, NULL, &bundles[0], &error) ||
        tt_tcp_open_bundle(&root.base, (tt_bundle_name){1, 0}, NULL, &bundles[1], &error))
        abort();
    c->tcp = ((tt_tcp_bundle *)bundles[0])->tcp;
    c->tcp->connections = c;
    for (int p = 0; p <= TT_TCP_PATHS; p++) {
        int pair[2] = {-1, -1};
        if (p < paths && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) != 0)
            abort();
        c->in[p].socket = pair[0];
        c->out[p].socket = p == 0 ? pair[0] : -1;
        senders[p] = pair[1];
    }
    tt_tcp_link *link = tt_tcp_find_link(c, 0, true);
    link->bundle = (tt_tcp_bundle *)bundles[0];
    link->bundle->links = link;
    for (size_t at = 4; at + 2 <= size;) {
        bool run = data[at] & 128;
        size_t length = run ? data[at + 1] * (size_t)512 : TT_MIN(data[at + 1], size - at - 2);
        ssize_t sent = send(senders[(data[at] & 127) % paths],
                            run ? (const void *)zeros : data + at + 2, length, 0);
        unread += sent > 0 ? (size_t)sent : 0;
        at += 2 + (run ? 0 : length);
        receive_all(&link->base, bytes, landing, &unread);
    }
    for (int i = 0; i < 2; i++) {
        tt_tcp_close_bundle(bundles[i]);
        tt_tcp_free_bundle(bundles[i]);
    }
    for (int p = 0; p < paths; p++)
        tt_descriptor_close(&senders[p]);
    free(landing);
    return 0;
}
