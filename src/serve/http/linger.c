#include "serve/http/linger.h"

#include <errno.h>
#include <math.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "serve/clock.h"

static const double linger_seconds = 2;

static void close_at(lingering *list, size_t index) {
    close(list->sockets[index]);
    size_t after = --list->count - index;
    memmove(list->sockets + index, list->sockets + index + 1, after * sizeof *list->sockets);
    memmove(list->deadlines + index, list->deadlines + index + 1, after * sizeof *list->deadlines);
}

void linger_refuse(lingering *list, int socket, const reply *refusal) {
    sg_text text = {0};
    sg_text_add(&text,
                "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: "
                "%zu\r\n\r\n",
                refusal->status, MHD_get_reason_phrase_for(refusal->status), refusal->body.length);
    sg_text_append(&text, refusal->body.chars, refusal->body.length);
    if (!text.failed) send(socket, text.chars, text.length, MSG_NOSIGNAL);
    free(text.chars);
    shutdown(socket, SHUT_WR);
    if (list->count == MOST_LINGERING) close_at(list, 0);
    list->sockets[list->count] = socket;
    list->deadlines[list->count++] = now_seconds() + linger_seconds;
}

void linger_watch(const lingering *list, struct pollfd *watched, double *due) {
    for (size_t i = 0; i < list->count; i++) watched[i] = (struct pollfd){list->sockets[i], POLLIN};
    if (list->count) *due = fmin(*due, list->deadlines[0]);
}

void linger_tend(lingering *list) {
    for (size_t i = list->count; i-- > 0;) {
        char waste[64 << 10];
        ssize_t size = recv(list->sockets[i], waste, sizeof waste, 0);
        bool ended = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
        if (ended || now_seconds() >= list->deadlines[i]) close_at(list, i);
    }
}
