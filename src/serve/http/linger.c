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

void held_remove(held_sockets *list, size_t index) {
    memmove(list->at + index, list->at + index + 1, (--list->count - index) * sizeof *list->at);
}

void held_watch(const held_sockets *list, struct pollfd *watched, double *due) {
    for (size_t i = 0; i < list->count; i++) watched[i] = (struct pollfd){list->at[i].socket, POLLIN};
    if (list->count) *due = fmin(*due, list->at[0].due);
}

static void close_at(held_sockets *list, size_t index) {
    close(list->at[index].socket);
    held_remove(list, index);
}

void linger_refuse(held_sockets *list, int socket, const reply *refusal) {
    sg_text text = {0};
    sg_text_add(&text,
                "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: "
                "%zu\r\n\r\n",
                refusal->status, MHD_get_reason_phrase_for(refusal->status), refusal->body.length);
    sg_text_append(&text, refusal->body.chars, refusal->body.length);
    if (!text.failed) send(socket, text.chars, text.length, MSG_NOSIGNAL);
    free(text.chars);
    shutdown(socket, SHUT_WR);
    if (list->count == MOST_HELD) close_at(list, 0);
    list->at[list->count++] = (held_socket){socket, now_seconds() + linger_seconds};
}

void linger_tend(held_sockets *list) {
    for (size_t i = list->count; i-- > 0;) {
        char waste[64 << 10];
        ssize_t size = recv(list->at[i].socket, waste, sizeof waste, 0);
        bool ended = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
        if (ended || now_seconds() >= list->at[i].due) close_at(list, i);
    }
}
