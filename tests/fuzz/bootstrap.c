/* An input is what other processes say to one that hosts meetings, attends one, has a mailbox and
 * makes lines. It is a list of records: a byte for the connection, a byte for the kind of frame,
 * two for the length, and the bytes. With kind 255 they go as they are, and else behind a sound
 * header.
 *
 * The linker replaces four functions. All signatures are 0, so that inputs get past them. A dial
 * gives a socket pair, so that nothing is sent anywhere. There is no thread, and a wait feeds in
 * the next record instead. */
#include "bootstrap/server.h"
#include "check.h"
#include "ports/platform.h"
#include "posix/socket.h"

#include <sys/socket.h>

enum { CALLERS = 4, DIALS = 4, RAW = 255, LISTENER = 1 };

static const uint8_t *input, *input_end;
static tt_server *server;
static int far_ends[CALLERS + DIALS], dials;

static int open_pair(int *far_end)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) != 0)
        abort();
    *far_end = pair[1];
    return pair[0];
}

static void serve(void)
{
    tt_server_sweep(server);
    for (tt_connection *c = server->connections; c; c = c->next)
        if (c->protocol)
            tt_connection_serve(c);
    tt_server_sweep(server);
}

/* Past the end of the input, all hang up. */
static void feed(void)
{
    serve();
    if (input_end - input < 4) {
        input = input_end;
        for (int i = 0; i < CALLERS + DIALS; i++)
            tt_descriptor_close(&far_ends[i]);
        serve();
        return;
    }
    int *far_end = &far_ends[input[0] % (CALLERS + DIALS)];
    size_t bytes = TT_MIN((size_t)(input[2] | input[3] << 8), (size_t)(input_end - input - 4));
    if (*far_end < 0 && far_end < far_ends + CALLERS)
        tt_server_add(server, open_pair(far_end), &tt_unknown_caller, NULL);
    tt_frame frame = {TT_WIRE_MAGIC, TT_WIRE_VERSION, input[1], .bytes = bytes};
    send(*far_end, &frame, input[1] == RAW ? 0 : sizeof frame, MSG_NOSIGNAL);
    if (send(*far_end, input + 4, bytes, MSG_NOSIGNAL) < 0 || (input[1] == RAW && bytes == 0))
        tt_descriptor_close(far_end);
    input += 4 + bytes;
    serve();
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(tt_sign) __wrap_tt_sign;
__typeof__(tt_socket_dial) __wrap_tt_socket_dial;
__typeof__(tt_thread_start) __wrap_tt_thread_start;
__typeof__(tt_server_wait) __wrap_tt_server_wait;

/* It still reads both ends, for the sanitizer to see. */
tt_secret __wrap_tt_sign(tt_secret secret, const void *data, size_t bytes)
{
    const volatile char *text = data;
    return bytes ? secret & text[0] & text[bytes - 1] & 0 : 0;
}

int __wrap_tt_socket_dial(const tt_address *address)
{
    (void)address;
    errno = ECONNREFUSED;
    return dials < DIALS && input < input_end ? open_pair(&far_ends[CALLERS + dials++]) : -1;
}

tutti_status __wrap_tt_thread_start(tt_thread *thread, void *(*run)(void *), void *argument,
                                    tt_error *error)
{
    (void)thread, (void)run, (void)argument, (void)error;
    return TUTTI_OK;
}

void __wrap_tt_server_wait(pthread_cond_t *condition, double deadline)
{
    (void)condition, (void)deadline;
    feed();
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void answer(void *context, const tt_note *note, tt_note *reply)
{
    (void)context;
    *reply = *note;
}

static void hear(void *kept, int rank, tt_delivery delivery, const tt_note *note)
{
    (void)rank;
    if (delivery == TT_ANSWERED)
        *(tt_note *)kept = *note;
}

static tutti_status stop_at_the_end(void *context, tt_error *error)
{
    (void)context;
    return input < input_end ? TUTTI_OK : tt_fail(error, TUTTI_ERR_ABORTED, "no more input");
}

static void attend_a_meeting(void)
{
    tutti_id id;
    tt_error error = {0};
    tt_meeting *meeting;
    tt_venue venue = {.id = &id, .interrupt = stop_at_the_end};
    if (tt_meeting_make_id(&id, &error) != TUTTI_OK)
        abort();
    tutti_status status = tt_meeting_enter(&meeting, &venue, 8, 1, 10, &(tt_secret){0}, &error);
    if (status == TUTTI_OK)
        status = tt_meeting_leave(
            meeting, tt_meeting_gather(meeting, "", 1, (char[8]){0}, 8, &error), &error);
    if (status > TUTTI_ERR_SYSTEM || strnlen(error.text, sizeof error.text) == sizeof error.text)
        abort();
}

/* In the order of their dials: a line, a note, the meeting, and a table that is passed on. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const tt_mail_handler handler = {answer, hear};
    input = data;
    input_end = data + size;
    dials = 0;
    memset(far_ends, -1, sizeof far_ends);
    setenv("TUTTI_SOCKET_IFNAME", "=lo", 0);
    tt_error error;
    tt_contact contact;
    tt_note note = {0};
    tt_mailbox *mailbox;
    tt_lines *lines;
    if (tt_server_lock(&server, &error) != TUTTI_OK)
        abort();
    server->site.listener = LISTENER;
    tt_server_unlock();
    if (tt_contact_own(&contact, &error) != TUTTI_OK ||
        tt_mailbox_open(&mailbox, 0, 1, &handler, &note, &error) != TUTTI_OK ||
        tt_lines_open(&lines, 0, 1, &error) != TUTTI_OK || !tt_lines_dial(lines, 2, &contact, 0))
        abort();
    serve();
    tt_mailbox_watch(mailbox, 2, &contact, &note);
    serve();
    attend_a_meeting();
    while (input < input_end)
        feed();
    feed();
    tt_lines_close(lines);
    tt_mailbox_close(mailbox, NULL);
    serve();
    /* Only the listener may be left. */
    if (server->dials || server->services || server->connections->next)
        abort();
    return 0;
}
