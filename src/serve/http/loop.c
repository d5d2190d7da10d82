/* The daemon does not wait by itself, since there are other things to wait for, and since in 0.9.75 it sleeps
 * again whenever epoll gives it exactly 128 events. */
#include "serve/http/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#include "serve/clock.h"
#include "serve/http/http.h"
#include "serve/log.h"

/* In a drain, how long an open connection may take to bring a request that was already on its way. */
static const double grace_seconds = 1;

/* How often the queued requests are checked for clients that have gone, and for the drain's limit. */
static const double sweep_seconds = 0.02;

static void count_connections(loop *l, int change) {
    l->connections += change;
    l->server->connections += change;
}

void loop_add(loop *l, int socket) {
    bool has_room = l->server->connections < l->server->options.max_connections;
    if (has_room) count_connections(l, 1);
    loop_post(l, (message){has_room ? SERVE_SOCKET : OVERFLOW_SOCKET, socket});
}

void loop_drain(loop *l) {
    loop_post(l, (message){DRAIN});
}

static void note_connection(void *argument, struct MHD_Connection *connection, void **context,
                            enum MHD_ConnectionNotificationCode event) {
    loop *l = argument;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        l->unconfirmed--;
        *context = deadline_add(&l->deadlines, http_socket(connection));
        deadline_set(&l->deadlines, *context, loop_headers_due(l));
    } else {
        count_connections(l, -1);
        deadline_remove(&l->deadlines, *context);
    }
}

static void serve_socket(loop *l, int socket) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    l->unconfirmed++;
    if (getpeername(socket, (struct sockaddr *)&address, &size) == 0)
        MHD_add_connection(l->daemon, socket, (struct sockaddr *)&address, size); /* a failure closes it */
    else
        close(socket);
}

static void read_mailbox(loop *l) {
    message messages[256];
    ssize_t size = read(l->mailbox[0], messages, sizeof messages);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *messages; i++) {
        switch (messages[i].kind) {
        case SERVE_SOCKET: serve_socket(l, messages[i].socket); break;
        case OVERFLOW_SOCKET: overflow_add(&l->overflow, messages[i].socket); break;
        case RESUME: MHD_resume_connection(messages[i].connection); break;
        case DRAIN: l->drain_deadline = now_seconds() + grace_seconds; break;
        }
    }
}

/* Whether there is mail. */
static bool wait_for_events(loop *l) {
    struct pollfd watched[2 + 2 * MOST_HELD] = {
        {l->mailbox[0], POLLIN},
        {MHD_get_daemon_info(l->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN}};
    double now = now_seconds(), due = fmin(now + 3600, l->deadlines.earliest);
    MHD_UNSIGNED_LONG_LONG ms;
    if (MHD_get_timeout(l->daemon, &ms) == MHD_YES) due = fmin(due, now + (double)ms / 1e3);
    if (l->drain_deadline > 0 && !l->requests && l->connections) due = fmin(due, l->drain_deadline);
    held_watch(&l->refused, watched + 2, &due);
    held_watch(&l->overflow.waiting, watched + 2 + l->refused.count, &due);
    if (!LIST_EMPTY(&l->queued)) due = fmin(due, l->next_sweep);
    return poll(watched, 2 + l->refused.count + l->overflow.waiting.count,
                (int)ceil(fmax(due - now, 0) * 1e3)) > 0 &&
           watched[0].revents;
}

static bool has_drained(const loop *l) {
    return l->drain_deadline > 0 && !l->requests && !l->refused.count && !l->overflow.waiting.count &&
           (!l->connections || now_seconds() >= l->drain_deadline);
}

static void sweep(loop *l) {
    if (LIST_EMPTY(&l->queued)) return;
    double now = now_seconds();
    if (now < l->next_sweep) return;
    l->next_sweep = now + sweep_seconds;
    http_drop_orphans(l, now - sweep_seconds);
    if (l->server->draining) pool_end_long_runs(l->server->pool);
}

static void *turn(void *argument) {
    loop *l = argument;
    while (!has_drained(l)) {
        if (wait_for_events(l)) read_mailbox(l);
        sweep(l);
        MHD_run(l->daemon);
        /* From version 1.0 on, the daemon takes a socket up only when it runs. The rest it has dropped. */
        if (l->unconfirmed) count_connections(l, -l->unconfirmed);
        l->unconfirmed = 0;
        deadlines_enforce(&l->deadlines);
        overflow_tend(&l->overflow);
        linger_tend(&l->refused);
    }
    MHD_stop_daemon(l->daemon);
    return NULL;
}

/* Paths are cut into segments before they are unescaped, and may hold %00. */
static size_t keep_escapes(void *argument, struct MHD_Connection *connection, char *text) {
    (void)argument, (void)connection;
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(loop *l) {
    /* Half is for the headers and a piece of the body. The rest holds their list, and a copy of the cookies.
     */
    enum { CONNECTION_BYTES = 3 * MOST_HEADER_BYTES };
    const serve_options *options = &l->server->options;
    /* clang-format off */
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO,
                            0, NULL, NULL, http_handle, l,
                            MHD_OPTION_NOTIFY_COMPLETED, http_complete, l,
                            MHD_OPTION_NOTIFY_CONNECTION, note_connection, l,
                            MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)options->max_connections + 1,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)options->idle_seconds,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
                            MHD_OPTION_END);
    /* clang-format on */
}

static void close_mailbox(const loop *l) {
    close(l->mailbox[0]);
    close(l->mailbox[1]);
}

bool loop_start(loop *l, server *s) {
    l->server = s;
    l->overflow = (overflow){s, &l->refused};
    if (pipe2(l->mailbox, O_CLOEXEC) != 0) return log_line("cannot make a pipe: %s", strerror(errno));
    l->daemon = start_daemon(l);
    int error = l->daemon ? pthread_create(&l->thread, NULL, turn, l) : errno;
    if (l->daemon && !error) return true;
    if (l->daemon) MHD_stop_daemon(l->daemon);
    close_mailbox(l);
    return log_line("cannot start a thread for HTTP: %s", strerror(error));
}

void loop_join(loop *l) {
    pthread_join(l->thread, NULL);
    close_mailbox(l);
}
