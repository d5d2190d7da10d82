/* Connections beyond the limit. Each is held until its request's first line shows whether it is a health
 * probe, which is answered; any other is refused. One thread at a time. */
#ifndef SG_SERVE_HTTP_OVERFLOW_H
#define SG_SERVE_HTTP_OVERFLOW_H

#include "serve/http/linger.h"
#include "serve/server.h"

enum { MOST_OVERFLOW = 32 };

typedef struct overflow_connection {
    int socket;
    double due;
    char line[512];
    size_t length;
} overflow_connection;

typedef struct overflow {
    server *server;
    lingering *answered;                   /* takes over the sockets */
    overflow_connection at[MOST_OVERFLOW]; /* the oldest first */
    size_t count;
} overflow;

/* Takes over the socket, which does not block. Where there is no room, the oldest is refused, so idle
 * connections never keep a probe out. */
void overflow_add(overflow *list, int socket);
/* Fills `count` items to poll, and lowers `*due` to the next deadline. */
void overflow_watch(const overflow *list, struct pollfd *watched, double *due);
/* Answers those whose line has come, or whose time is up. */
void overflow_tend(overflow *list);

#endif
