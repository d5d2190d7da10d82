/* A thread that serves its share of the connections. It alone touches its daemon; others write to its
 * mailbox. */
#ifndef SG_SERVE_HTTP_LOOP_H
#define SG_SERVE_HTTP_LOOP_H

#include <pthread.h>
#include <sys/queue.h>

#include "serve/http/deadlines.h"
#include "serve/http/linger.h"
#include "serve/http/overflow.h"
#include "serve/server.h"

struct MHD_Connection;

typedef struct loop {
    server *server;
    pthread_t thread;
    int mailbox[2];
    atomic_int connections; /* those in the mailbox too */
    /* The thread's own: */
    int unconfirmed; /* sockets given to the daemon, whose start it has not yet reported */
    struct MHD_Daemon *daemon;
    size_t requests;         /* whose headers have come, and whose responses have not yet gone */
    double drain_deadline;   /* for idle connections; 0 until the drain */
    deadline_list deadlines; /* each is its connection's socket context */
    lingering refused;
    overflow overflow;
    LIST_HEAD(, exchange) queued; /* the requests that the pool has */
    double next_sweep;            /* when they are looked at again */
} loop;

/* Logs a failure, and leaves nothing to release then. */
bool loop_start(loop *l, server *s);
/* Any thread may call these three. The loop takes over the socket, to serve or to refuse it. */
void loop_add(loop *l, int socket);
void loop_resume(loop *l, struct MHD_Connection *connection);
void loop_drain(loop *l);
/* Waits until it has drained, and releases it. */
void loop_join(loop *l);

/* For its own thread: by when the headers of a connection's next request must have come. */
double loop_headers_due(const loop *l);

#endif
