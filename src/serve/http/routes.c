#include "serve/http/routes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json/writer.h"
#include "serve/server.h"

/* Passes the path's next segment if that spells `word`. */
static bool take(const char **path, const char *word) {
    const char *at = *path;
    if (*at++ != '/') return false;
    for (; *at && *at != '/'; word++) {
        char c = *at++;
        if (c == '%' && isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1])) {
            c = (char)strtol((char[]){at[0], at[1], 0}, NULL, 16);
            at += 2;
        }
        if (!*word || *word != c) return false;
    }
    if (!*word) *path = at;
    return !*word;
}

static bool is_over(const char *path) {
    return !*path || strcmp(path, "/") == 0;
}

static bool is_last(const char *path, const char *word) {
    return take(&path, word) && is_over(path);
}

/* Passes any segment, and gives it for a message. */
static json_span take_any(const char **path) {
    json_span segment = {*path + (**path == '/')};
    segment.length = strcspn(segment.chars, "/");
    *path = segment.chars + segment.length;
    return segment;
}

static bool allows(const char *method, bool posts, reply *out) {
    if (posts ? strcmp(method, "POST") == 0 : strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        return true;
    reply_error(out, STATUS_WRONG_METHOD, "this path takes %s", posts ? "POST" : "GET");
    out->allow = posts ? "POST" : "GET, HEAD";
    return false;
}

static void reply_state(reply *out, const char *model, const char *key, bool state) {
    json_writer json = {.text = &out->body};
    json_open(&json, NULL, '{');
    if (model) json_string(&json, "name", model);
    json_bool(&json, key, state);
    json_close(&json, '}');
    out->status = state ? STATUS_OK : STATUS_UNAVAILABLE;
}

/* Only a new process gets a GPU back after a fault. All sessions are on one device. */
static bool is_live(const server *s) {
    return !sg_session_device_lost(s->models->instances->session);
}

static bool is_ready(const server *s) {
    return !s->draining && is_live(s);
}

static void reply_live(const server *s, reply *out) {
    reply_state(out, NULL, "live", is_live(s));
}

static void reply_ready(const server *s, reply *out) {
    reply_state(out, NULL, "ready", is_ready(s));
}

static void reply_server(const server *s, reply *out) {
    (void)s;
    json_writer json = {.text = &out->body};
    json_open(&json, NULL, '{');
    json_string(&json, "name", "symgraph");
    json_string(&json, "version", sg_version());
    json_open(&json, "extensions", '[');
    json_string(&json, NULL, "binary_tensor_data");
    json_close(&json, ']');
    json_close(&json, '}');
    out->status = STATUS_OK;
}

static void reply_model_names(const server *s, reply *out) {
    json_writer json = {.text = &out->body};
    json_open(&json, NULL, '{');
    json_open(&json, "models", '[');
    for (size_t i = 0; i < s->model_count; i++) json_string(&json, NULL, s->models[i].given.name);
    json_close(&json, ']');
    json_close(&json, '}');
    out->status = STATUS_OK;
}

static void reply_metrics(const server *s, reply *out) {
    prometheus_write(s, &out->body);
    out->content_type = "text/plain; version=0.0.4; charset=utf-8";
    out->status = STATUS_OK;
}

static const struct page {
    const char *segments[4];
    void (*write)(const server *s, reply *out);
} pages[] = {{{"v2"}, reply_server},
             {{"v2", "health", "live"}, reply_live},
             {{"v2", "health", "ready"}, reply_ready},
             {{"v2", "models"}, reply_model_names},
             {{"metrics"}, reply_metrics}};

static const struct page *find_page(const char *path) {
    for (const struct page *page = pages; page < pages + sizeof pages / sizeof *pages; page++) {
        const char *rest = path, *const *segment = page->segments;
        while (*segment && take(&rest, *segment)) segment++;
        if (!*segment && is_over(rest)) return page;
    }
    return NULL;
}

/* Passes the model's name and version. NULL, with the reply, if either is unknown. */
static served_model *take_model(server *s, const char **path, reply *out) {
    served_model *model = NULL;
    for (size_t i = 0; i < s->model_count && !model; i++)
        if (take(path, s->models[i].given.name)) model = &s->models[i];
    json_span name = model ? (json_span){0} : take_any(path);
    bool wrong_version = take(path, "versions") && !take(path, MODEL_VERSION);
    if (wrong_version) take_any(path);
    if (!model)
        reply_error(out, STATUS_NOT_FOUND, "there is no model '%.*s'", json_shown(name), name.chars);
    else if (wrong_version)
        reply_error(out, STATUS_NOT_FOUND, "the only version of model '%s' is " MODEL_VERSION,
                    model->given.name);
    return wrong_version ? NULL : model;
}

static destination route_model(server *s, const char *method, const char *path, reply *out) {
    served_model *model = take_model(s, &path, out);
    if (is_last(path, "infer"))
        return (destination){model && allows(method, true, out) ? model : NULL,
                             model ? &model->metrics : &s->unknown_model};
    if (!model) return (destination){0};
    if (is_over(path)) {
        if (allows(method, false, out)) reply_metadata(out, &model->given, &model->ports);
    } else if (is_last(path, "ready") && allows(method, false, out)) {
        reply_state(out, model->given.name, "ready", is_ready(s));
    }
    return (destination){0};
}

/* Proxies send a whole URL, which a server must accept (RFC 9112, section 3.2.2). */
static const char *path_of(const char *target) {
    size_t scheme = strcspn(target, "/");
    if (strncasecmp(target, "http://", strlen("http://")) != 0 &&
        strncasecmp(target, "https://", strlen("https://")) != 0)
        return target;
    return strchrnul(target + scheme + strlen("//"), '/');
}

bool route_is_probe(const char *method, const char *target) {
    const char *path = path_of(target);
    if ((strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) || !take(&path, "v2")) return false;
    while (!is_over(path) && !is_last(path, "live") && !is_last(path, "ready")) take_any(&path);
    return !is_over(path);
}

destination route(server *s, const char *method, const char *target, reply *out) {
    const char *path = path_of(target);
    destination to = {0};
    const struct page *page = find_page(path);
    if (page) {
        if (allows(method, false, out)) page->write(s, out);
    } else if (take(&path, "v2") && take(&path, "models")) {
        to = route_model(s, method, path, out);
    }
    if (!to.model && !out->status) reply_error(out, STATUS_NOT_FOUND, "there is no such path");
    return to;
}
