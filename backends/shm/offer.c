/* Anyone can see a socket's name, and take it once its rank is gone. So each offer has a connection
 * of its own, on which both ends ask the kernel which user is at the other. */
#include "posix/socket.h"
#include "shm/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef struct offer {
    int32_t rank;
    uint32_t number;     /* of the region */
    tt_shm_inbox *inbox; /* to a rank nearby, with a use counted for it */
    uint64_t name_at;    /* where in its memory the sender keeps its name */
    uint64_t unused;     /* so that no padding is signed */
    tt_secret proof;
} offer;

typedef union descriptor_room {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
} descriptor_room;

static socklen_t name_address(uint64_t name, int type, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, 64, "tutti-%016" PRIx64 "-%s", name,
                          type == SOCK_DGRAM ? "bell" : "offers");
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* `attach` is bind or connect. */
static int open_socket(uint64_t name, int type, __typeof__(bind) *attach)
{
    struct sockaddr_un address;
    socklen_t length = name_address(name, type, &address);
    int made = tt_descriptor_own(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (made >= 0 && attach(made, (struct sockaddr *)&address, length) != 0)
        tt_descriptor_close(&made);
    return made;
}

tutti_status tt_shm_sockets_open(tt_shm *shm, tt_error *error)
{
    if ((shm->bell = open_socket(shm->card.name, SOCK_DGRAM, bind)) < 0 ||
        (shm->listener = open_socket(shm->card.name, SOCK_SEQPACKET, bind)) < 0 ||
        listen(shm->listener, SOMAXCONN) != 0)
        return tt_fail_errno(error, "cannot open a Unix socket");
    /* Rings that peers have yet to read count against it. The kernel caps it. */
    setsockopt(shm->bell, SOL_SOCKET, SO_SNDBUF, &(int){1 << 22}, sizeof(int));
    return TUTTI_OK;
}

void tt_shm_sockets_close(tt_shm *shm)
{
    /* An unread offer may hold a use of a nearby inbox. No new one gets in after the shutdown. */
    if (shm->listener >= 0) {
        shutdown(shm->listener, SHUT_RD);
        tt_shm_adopt(shm, &(tt_error){0});
    }
    while (shm->callers.count > 0)
        tt_descriptor_close(&shm->callers.items[--shm->callers.count]);
    free(shm->callers.items);
    tt_descriptor_close(&shm->listener);
    tt_descriptor_close(&shm->bell);
}

void tt_shm_ring(const tt_shm *shm, const tt_shm_peer *peer)
{
    struct sockaddr_un address;
    socklen_t length = name_address(peer->name, SOCK_DGRAM, &address);
    sendto(shm->bell, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length);
}

static tt_secret proof_of(const tt_shm *shm, const offer *made, uint64_t receiver)
{
    return tt_sign(tt_sign(shm->params.secret, &receiver, sizeof receiver), made,
                   offsetof(offer, proof));
}

void tt_shm_inbox_put(const tt_shm *shm, tt_shm_inbox *inbox)
{
    if (atomic_fetch_sub(&inbox->users, 1) > 1)
        return;
    /* Backwards, since the first holds the list. */
    for (size_t i = TT_SHM_QUEUE_REGIONS; i-- > 0;) {
        tt_region region = inbox->regions[i];
        shm->params.host->ops->unmap(shm->params.host, &region);
    }
}

bool tt_shm_offer(tt_shm *shm, tt_shm_peer *peer, const tt_region *region)
{
    if (peer->offered[region->number])
        return true;
    offer sent = {shm->params.rank, region->number,
                  .inbox = peer->nearby && region->number == TT_SHM_INBOX ? shm->inbox : NULL,
                  .name_at = (uintptr_t)&shm->card.name};
    sent.proof = proof_of(shm, &sent, peer->name);
    descriptor_room room = {{0}};
    room.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    struct msghdr message = {.msg_iov = &(struct iovec){&sent, sizeof sent},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = sizeof room};
    memcpy(room.bytes + CMSG_LEN(0), &region->descriptor, sizeof(int));
    if (sent.inbox)
        atomic_fetch_add(&sent.inbox->users, 1);
    int line = open_socket(peer->name, SOCK_SEQPACKET, connect);
    bool taken =
        line >= 0 && tt_socket_is_of_this_user(line) && sendmsg(line, &message, MSG_NOSIGNAL) >= 0;
    tt_descriptor_close(&line);
    if (!taken && sent.inbox)
        atomic_fetch_sub(&sent.inbox->users, 1);
    peer->offered[region->number] = taken;
    return taken;
}

tt_shm_refusal tt_shm_offer_refusal(void)
{
    if (tt_would_block() || errno == ETOOMANYREFS)
        return TT_SHM_LATER;
    bool gone = errno == ECONNREFUSED || errno == EPIPE || errno == ECONNRESET;
    return gone ? TT_SHM_PEER_GONE : TT_SHM_NEVER;
}

/* `descriptor` is -1 if this process had no room for it. */
static tutti_status map_offer(tt_shm *shm, const offer *got, int caller, int descriptor,
                              tt_error *error)
{
    tt_shm_peer *peer =
        got->rank >= 0 && got->rank < shm->params.nranks ? shm->peers[got->rank] : NULL;
    if (!peer || got->number >= TT_SHM_REGIONS || peer->adopted[got->number])
        return TUTTI_OK;
    shm->shortage = descriptor < 0 ? EMFILE : ENOMEM;
    if (descriptor < 0)
        return tt_fail(error, TUTTI_ERR_SYSTEM,
                       "too many open files to take rank %d's shared memory", got->rank);
    tt_device *host = shm->params.host;
    tt_region *region = &peer->regions[got->number];
    bool has_queues = got->number >= TT_SHM_INBOX;
    if (!(has_queues && peer->nearby))
        TT_TRY(host->ops->adopt(host, descriptor, has_queues, region, error));
    if (got->number == TT_SHM_INBOX) {
        peer->inbox = peer->nearby ? got->inbox : (tt_shm_inbox *)region->base;
        peer->process = tt_socket_process(caller);
        peer->name_at = got->name_at;
    }
    peer->adopted[got->number] = true;
    return TUTTI_OK;
}

/* Closes the connection once its offer has been taken. It only peeks, since none comes twice. */
static tutti_status read_offer(tt_shm *shm, int *caller, tt_error *error)
{
    offer got;
    descriptor_room room;
    /* Without the padding, which would have room for a second descriptor. */
    struct msghdr message = {.msg_iov = &(struct iovec){&got, sizeof got},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    struct msghdr blank = message;
    ssize_t bytes = recvmsg(*caller, &message, MSG_CMSG_CLOEXEC | MSG_PEEK);
    /* Linux looks for a message and then for a hang-up, and both may come in between. */
    if (bytes == 0) {
        message = blank;
        bytes = recvmsg(*caller, &message, MSG_CMSG_CLOEXEC | MSG_PEEK);
    }
    if (bytes < 0 && tt_would_block())
        return TUTTI_OK;
    int descriptor = -1;
    if (bytes >= 0 && CMSG_FIRSTHDR(&message) && room.header.cmsg_type == SCM_RIGHTS &&
        room.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(&descriptor, room.bytes + CMSG_LEN(0), sizeof(int));
    tutti_status status = TUTTI_OK;
    if (bytes == sizeof got && got.proof == proof_of(shm, &got, shm->card.name))
        status = map_offer(shm, &got, *caller, descriptor, error);
    if (descriptor >= 0)
        close(descriptor);
    if (status == TUTTI_OK)
        tt_descriptor_close(caller);
    return status;
}

static tutti_status read_offers(tt_shm *shm, tt_error *error)
{
    tutti_status status = TUTTI_OK;
    size_t kept = 0;
    for (size_t i = 0; i < shm->callers.count; i++) {
        int caller = shm->callers.items[i];
        if (read_offer(shm, &caller, error) != TUTTI_OK)
            status = error->status;
        if (caller >= 0)
            shm->callers.items[kept++] = caller;
    }
    shm->callers.count = kept;
    return status;
}

tutti_status tt_shm_adopt(tt_shm *shm, tt_error *error)
{
    for (;;) {
        tutti_status status = read_offers(shm, error);
        if (!TT_PUSH(shm->callers, -1)) {
            shm->shortage = ENOMEM;
            return tt_fail_memory(error);
        }
        int *caller = &shm->callers.items[shm->callers.count - 1];
        if ((*caller = tt_socket_accept(shm->listener)) >= 0) {
            if (!tt_socket_is_of_this_user(*caller))
                tt_descriptor_close(caller);
            shm->callers.count -= *caller < 0;
            continue;
        }
        shm->callers.count--;
        if (tt_would_block())
            return status;
        shm->shortage = errno;
        return tt_fail_errno(error, "cannot take a peer's shared memory");
    }
}
