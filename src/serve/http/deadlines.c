#include "serve/http/deadlines.h"

#include <math.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "serve/clock.h"

struct socket_deadline {
    int socket;
    double due;
    socket_deadline *previous, *next;
};

socket_deadline *deadline_add(deadline_list *list, int socket) {
    socket_deadline *d = malloc(sizeof *d);
    if (!d) return NULL;
    *d = (socket_deadline){socket, INFINITY, .next = list->first};
    if (d->next) d->next->previous = d;
    return list->first = d;
}

void deadline_set(deadline_list *list, socket_deadline *d, double due) {
    if (d) d->due = due;
    list->earliest = fmin(list->earliest, due);
}

void deadline_remove(deadline_list *list, socket_deadline *d) {
    if (!d) return;
    *(d->previous ? &d->previous->next : &list->first) = d->next;
    if (d->next) d->next->previous = d->previous;
    free(d);
}

/* Without the reset, the kernel would go on sending what is queued. */
static void cut_off(int socket) {
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(socket, SHUT_RDWR);
}

void deadlines_enforce(deadline_list *list) {
    double now = now_seconds();
    if (now < list->earliest) return;
    list->earliest = INFINITY;
    for (socket_deadline *d = list->first; d; d = d->next) {
        if (d->due <= now) {
            cut_off(d->socket);
            d->due = INFINITY;
        }
        list->earliest = fmin(list->earliest, d->due);
    }
}
