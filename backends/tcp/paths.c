/* Each path gets a share of a message in proportion to the rate that it has lately had, whatever
 * its interface claims. The kernel counts the bytes that got through, and the time that any waited.
 */
#include "tcp/internal.h"

#include <linux/tcp.h>

enum {
    SAMPLE_MICROSECONDS = 20000, /* several ticks of the kernel's clock */
    MOST_UNEVEN = 32, /* a path that got nothing could never show that it has recovered */
};

/* Links come in steps of twice the rate or more, so a smaller difference is noise. */
#define ALIKE 0.6F

static void update_rate(tt_tcp_path *path)
{
    struct tcp_info info = {0};
    getsockopt(path->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    uint64_t busy = info.tcpi_busy_time - info.tcpi_rwnd_limited;
    if (busy < path->busy + SAMPLE_MICROSECONDS)
        return;
    float rate = (float)(info.tcpi_bytes_acked - path->acknowledged) / (float)(busy - path->busy);
    path->rate = path->rate > 0 ? (path->rate + rate) / 2 : rate;
    path->acknowledged = info.tcpi_bytes_acked;
    path->busy = busy;
}

void tt_tcp_share_out(tt_tcp_connection *c, tt_tcp_header *header)
{
    float best = 1e-6F, weights[TT_TCP_PATHS] = {0}, total = 0;
    for (tt_tcp_path *path = c->out; path < c->out + c->nout; path++) {
        if (path->socket >= 0)
            update_rate(path);
        best = TT_MAX(best, path->rate);
    }
    for (uint32_t r = 0; r < c->nout; r++) {
        float rate = c->out[r].rate;
        rate = rate == 0 || rate > ALIKE * best ? best : rate;
        total += weights[r] = c->out[r].socket >= 0 ? TT_MAX(rate, best / MOST_UNEVEN) : 0;
    }
    for (uint32_t r = 1; r < c->nout; r++) {
        uint32_t share = (uint32_t)((float)header->bytes * weights[r] / total);
        header->shares[r] = share - share % TT_CACHE_LINE;
        header->shares[0] -= header->shares[r];
    }
}
