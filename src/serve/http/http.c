#include "serve/http/http.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#include "serve/clock.h"
#include "serve/http/loop_state.h"
#include "serve/http/request_log.h"
#include "serve/http/routes.h"
#include "serve/http/triton.h"
#include "serve/protocol/sagemaker.h"

#define JSON_SIZE_HEADER "Inference-Header-Content-Length"

/* A request, from its headers until its response has gone. */
typedef struct exchange {
    task task; /* first, so that a task leads back here */
    loop *loop;
    struct MHD_Connection *connection;
    const char *method, *path; /* the daemon's */
    destination to;
    model_order order;
    double started;
    size_t received;
    size_t charged;            /* its part of the server's buffered bytes */
    LIST_ENTRY(exchange) link; /* while it is queued */
    bool queued, dropped;
    bool takes_interim, got_interim; /* responses with a status of 1xx, which HTTP/1.0 lacks */
} exchange;

int http_socket(struct MHD_Connection *connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void set_deadline(const exchange *e, double due) {
    deadline_set(&e->loop->deadlines,
                 MHD_get_connection_info(e->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
                 due);
}

/* The seconds that a client may take to send or to read a body. */
static double time_allowed(const exchange *e, size_t bytes) {
    const serve_options *options = &e->loop->server->options;
    return options->idle_seconds + (double)bytes / (double)options->min_rate;
}

/* take_piece refuses a body that comes too slowly, with a reply. This deadline catches slow data that never
 * reaches it, such as the trailers of chunks. */
static void await_piece(const exchange *e) {
    set_deadline(e, e->started + time_allowed(e, e->received) + e->loop->server->options.idle_seconds);
}

static const char *header(const exchange *e, const char *name) {
    return MHD_lookup_connection_value(e->connection, MHD_HEADER_KIND, name);
}

/* A number that is too large for the type is clamped, to a value that is still beyond any limit. */
static bool read_length(const char *text, size_t *length) {
    size_t digits = strspn(text, "0123456789");
    unsigned long long number = strtoull(text, NULL, 10);
    *length = number < SIZE_MAX / 2 ? (size_t)number : SIZE_MAX / 2;
    return digits > 0 && !text[digits + strspn(text + digits, " \t")];
}

/* Whether the total is still within the limit. */
static bool charge(exchange *e, size_t bytes) {
    server *s = e->loop->server;
    size_t change = bytes - e->charged;
    e->charged = bytes;
    return atomic_fetch_add(&s->buffered_bytes, change) + change <= s->options.max_buffered;
}

static void count_response(const exchange *e) {
    const reply *r = &e->task.reply;
    double seconds = now_seconds() - e->started;
    int log = e->loop->server->request_log;
    if (e->to.metrics)
        metrics_count_response(e->to.metrics, r->status, seconds, e->task.rows ? e->task.rows : 1);
    if (log != NO_REQUEST_LOG)
        request_log_write(log, &(logged_request){e->method, e->path, e->to.model ? &e->to.model->given : NULL,
                                                 r->status, e->received, r->body.length, seconds});
}

/* The daemon cannot respond in the middle of a body, so this writes to the socket directly. */
static enum MHD_Result refuse_at_once(exchange *e) {
    int copy = fcntl(http_socket(e->connection), F_DUPFD_CLOEXEC, 0);
    charge(e, 0);
    count_response(e);
    if (copy >= 0) linger_refuse(&e->loop->refused, copy, &e->task.reply);
    return MHD_NO;
}

static enum MHD_Result refuse_as_too_large(exchange *e) {
    reply_error(&e->task.reply, STATUS_TOO_LARGE, "the body passes the limit of %zu bytes",
                e->loop->server->options.max_body);
    return refuse_at_once(e);
}

static bool read_formats(exchange *e) {
    request_body *body = &e->task.body;
    body->format = format_of_content(header(e, MHD_HTTP_HEADER_CONTENT_TYPE));
    if (e->to.action != INVOKE) {
        if (body->format != FORMAT_IMAGE || header(e, JSON_SIZE_HEADER)) body->format = FORMAT_PROTOCOL;
        return true;
    }
    if (body->format == FORMAT_UNKNOWN)
        return reply_error(&e->task.reply, STATUS_WRONG_ENCODING,
                           "Content-Type must be application/json, text/csv, application/x-npy, image/jpeg, "
                           "image/png or image/webp");
    body->answer = format_to_answer_in(header(e, MHD_HTTP_HEADER_ACCEPT));
    return body->answer != FORMAT_UNKNOWN ||
           reply_error(&e->task.reply, STATUS_NOT_ACCEPTABLE,
                       "Accept must allow application/json, text/csv or application/x-npy");
}

static bool read_body_headers(exchange *e) {
    request_body *body = &e->task.body;
    const char *encoding = header(e, MHD_HTTP_HEADER_CONTENT_ENCODING),
               *json_size = header(e, JSON_SIZE_HEADER);
    body->compressed = encoding && *encoding && strcasecmp(encoding, "identity") != 0;
    if (body->compressed && strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "deflate") != 0)
        return reply_error(&e->task.reply, STATUS_WRONG_ENCODING, "Content-Encoding must be gzip or deflate");
    body->json_size = ALL_JSON;
    return !json_size || read_length(json_size, &body->json_size) ||
           reply_error(&e->task.reply, STATUS_BAD_REQUEST, JSON_SIZE_HEADER " must be a whole number");
}

static void hand_back(task *done) {
    exchange *e = (exchange *)done;
    loop_post(e->loop, (message){RESUME, .connection = e->connection});
}

static void hand_back_order(model_order *done) {
    hand_back((task *)(void *)((char *)done - offsetof(exchange, order)));
}

static enum MHD_Result take_headers(exchange *e) {
    server *s = e->loop->server;
    await_piece(e);
    if (MHD_get_connection_info(e->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
        MOST_HEADER_BYTES) {
        reply_error(&e->task.reply, STATUS_HEADERS_TOO_LARGE, "the headers pass the limit of %d bytes",
                    MOST_HEADER_BYTES);
        return refuse_at_once(e);
    }
    route(s, e->method, e->path, &e->to, &e->task.reply);
    e->task.model = e->to.model;
    const char *length_text = header(e, MHD_HTTP_HEADER_CONTENT_LENGTH);
    size_t length = 0;
    if (length_text && read_length(length_text, &length) && length > s->options.max_body)
        return refuse_as_too_large(e);
    /* Pages that are only reserved cost no memory. */
    if (e->to.action != ANSWERED && read_formats(e) && read_body_headers(e))
        sg_text_reserve(&e->task.body.data, length);
    return MHD_YES;
}

/* Once there is a reply, the rest of the body is passed over, and the connection can be used again. */
static enum MHD_Result take_piece(exchange *e, const char *piece, size_t size) {
    const serve_options *options = &e->loop->server->options;
    e->received += size;
    if (e->received > options->max_body) return refuse_as_too_large(e);
    if (now_seconds() - e->started > time_allowed(e, e->received)) {
        reply_error(&e->task.reply, STATUS_TOO_SLOW,
                    "the body comes slower than the limit of %zu bytes a second", options->min_rate);
        return refuse_at_once(e);
    }
    await_piece(e);
    if (e->task.reply.status) return MHD_YES;
    if (!charge(e, e->received)) {
        reply_error(&e->task.reply, STATUS_UNAVAILABLE, "the limit of %zu buffered bytes is reached",
                    options->max_buffered);
        return refuse_at_once(e);
    }
    sg_text_append(&e->task.body.data, piece, size);
    if (e->task.body.data.failed) reply_error(&e->task.reply, STATUS_UNAVAILABLE, "out of memory");
    return MHD_YES;
}

static bool add_header(struct MHD_Response *response, const char *name, const char *value) {
    return !value || MHD_add_response_header(response, name, value) == MHD_YES;
}

static enum MHD_Result respond(exchange *e) {
    reply *r = &e->task.reply;
    request_release(&e->task.request);
    if (r->body.failed) reply_error(r, STATUS_UNAVAILABLE, "out of memory");
    charge(e, r->body.length);
    set_deadline(e, now_seconds() + time_allowed(e, r->body.length));
    count_response(e);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(r->body.length, r->body.chars, MHD_RESPMEM_MUST_FREE);
    if (!response) return MHD_NO;
    r->body.chars = NULL;
    char json_size[NUMBER_CHARS + 1] = {0};
    number_format_integer(r->json_size, false, json_size);
    bool ok = add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                         r->content_type ? r->content_type : "application/json") &&
              add_header(response, JSON_SIZE_HEADER, r->json_size ? json_size : NULL) &&
              add_header(response, MHD_HTTP_HEADER_ALLOW, r->allow) &&
              add_header(response, MHD_HTTP_HEADER_CONNECTION, e->loop->server->draining ? "close" : NULL) &&
              MHD_queue_response(e->connection, r->status, response) == MHD_YES;
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static void leave_queue(exchange *e) {
    if (e->queued) LIST_REMOVE(e, link);
    e->queued = false;
}

/* A client that has closed its socket looks like one that has only finished sending, until it is sent
 * something. Then it resets the connection, whereas one that still listens passes over an interim response.
 */
static bool has_gone(exchange *e) {
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    struct pollfd client = {http_socket(e->connection), POLLRDHUP | POLLOUT};
    poll(&client, 1, 0);
    if (client.revents == (POLLRDHUP | POLLOUT) && e->takes_interim && !e->got_interim) {
        e->got_interim = true;
        send(client.fd, interim, strlen(interim), MSG_NOSIGNAL);
        poll(&client, 1, 0);
    }
    return client.revents & (POLLERR | POLLHUP | (e->takes_interim ? 0 : POLLRDHUP));
}

void http_drop_orphans(loop *l, double latest) {
    for (exchange *e = LIST_FIRST(&l->queued); e; e = LIST_NEXT(e, link)) {
        if (e->dropped || e->started > latest || !has_gone(e)) continue;
        e->dropped = true;
        if (pool_drop(l->server->pool, &e->task)) MHD_resume_connection(e->connection);
    }
}

static enum MHD_Result ask_repository(exchange *e) {
    server *s = e->loop->server;
    bool only_ready;
    if (!read_repository_request(&e->task.body, &only_ready, &e->task.reply)) return respond(e);
    if (e->to.action == LIST_MODELS) {
        catalog_lock(&s->catalog);
        reply_index(&e->task.reply, &s->catalog, only_ready);
        catalog_unlock(&s->catalog);
        return respond(e);
    }
    set_deadline(e, INFINITY);
    MHD_suspend_connection(e->connection);
    e->order = (model_order){e->to.action == UNLOAD_MODEL, e->to.name, &e->task.reply, hand_back_order};
    repository_order(s->repository, &e->order);
    return MHD_YES;
}

enum MHD_Result http_handle(void *argument, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *piece, size_t *piece_size,
                            void **context) {
    exchange *e = *context;
    if (!e) {
        e = *context = malloc(sizeof *e);
        if (!e) return MHD_NO;
        *e = (exchange){{.hand_back = hand_back}, argument, connection, method, path,
                        .started = now_seconds()};
        e->takes_interim = strcmp(version, MHD_HTTP_VERSION_1_0) != 0;
        e->loop->requests++;
        return take_headers(e);
    }
    size_t size = *piece_size;
    *piece_size = 0;
    if (size) return take_piece(e, piece, size);
    leave_queue(e);
    if (e->task.reply.status) return respond(e);
    if (!e->to.model) return ask_repository(e);
    /* Without a response the daemon calls again, after its other ready connections. Their answers then leave
     * together, and wake a client or proxy once. */
    if (!pool_submit(e->loop->server->pool, &e->task)) return MHD_YES;
    set_deadline(e, INFINITY);
    e->queued = true;
    LIST_INSERT_HEAD(&e->loop->queued, e, link);
    MHD_suspend_connection(connection);
    return MHD_YES;
}

void http_complete(void *argument, struct MHD_Connection *connection, void **context,
                   enum MHD_RequestTerminationCode reason) {
    (void)argument, (void)connection, (void)reason;
    exchange *e = *context;
    if (!e) return;
    *context = NULL;
    leave_queue(e);
    e->loop->requests--;
    set_deadline(e, loop_headers_due(e->loop));
    charge(e, 0);
    task_release(&e->task);
    if (e->to.model) e->to.model->users--;
    free(e);
}
