/* Refuses a client that may still be sending. Closing its socket at once would reset the connection, and the
 * client might never read the refusal. So its data is discarded for a short while first. One thread at a
 * time. */
#ifndef SG_SERVE_HTTP_LINGER_H
#define SG_SERVE_HTTP_LINGER_H

#include <poll.h>

#include "serve/protocol/reply.h"

enum { MOST_LINGERING = 32 };

/* A zeroed one is empty. */
typedef struct lingering {
    int sockets[MOST_LINGERING]; /* the oldest first */
    double deadlines[MOST_LINGERING];
    size_t count;
} lingering;

/* Sends the refusal, and takes over the socket, which does not block. */
void linger_refuse(lingering *list, int socket, const reply *refusal);
/* Fills `count` items to poll, and lowers `*due` to the next deadline. */
void linger_watch(const lingering *list, struct pollfd *watched, double *due);
/* Throws away what has come, and closes the sockets that are done. */
void linger_tend(lingering *list);

#endif
