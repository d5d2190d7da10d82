#include "serve/models/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "serve/server.h"

static const double time_bounds[TIME_BOUNDS] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                                0.05,   0.1,     0.25,   0.5,   1,      2.5,   5,    10};
static const unsigned statuses[COUNTED_STATUSES] = {
    STATUS_OK,        STATUS_BAD_REQUEST,    STATUS_NOT_FOUND, STATUS_WRONG_METHOD, STATUS_TOO_SLOW,
    STATUS_TOO_LARGE, STATUS_WRONG_ENCODING, STATUS_INTERNAL,  STATUS_UNAVAILABLE};

typedef struct family {
    const char *name, *type, *help;
} family;

static const family timing_families[TIMINGS] = {
    [REQUEST_TIME] = {"symgraph_request_seconds", "histogram", "From a request's headers to its response."},
    [QUEUE_TIME] = {"symgraph_queue_seconds", "histogram", "The wait of a queued request for a session."},
    [RUN_TIME] = {"symgraph_run_seconds", "histogram", "One run of the model, on a request or a batch."}};

static const family tally_families[TALLIES] = {
    [QUEUE_LENGTH] = {"symgraph_queue_length", "gauge", "Requests that are waiting."},
    [DIRECT_RUNS] = {"symgraph_direct_runs_total", "counter", "Requests run by the thread that read them."},
    [BATCHES] = {"symgraph_batches_total", "counter", "Runs that served several requests."},
    [BATCHED_REQUESTS] = {"symgraph_batched_requests_total", "counter", "Requests served by such runs."},
    [SPLIT_BATCHES] = {"symgraph_split_batches_total", "counter",
                       "Batches that failed, and were run one by one."},
    [DROPPED_REQUESTS] = {"symgraph_dropped_requests_total", "counter",
                          "Requests whose clients left before the answer."}};

void metrics_time(model_metrics *metrics, timing which, double seconds) {
    size_t bucket = 0;
    while (bucket < TIME_BOUNDS && seconds > time_bounds[bucket]) bucket++;
    metrics->timings[which].buckets[bucket]++;
    metrics->timings[which].nanoseconds += (uint64_t)(seconds * 1e9);
}

void metrics_count_response(model_metrics *metrics, unsigned status) {
    for (size_t i = 0; i < COUNTED_STATUSES; i++)
        if (statuses[i] == status) metrics->responses[i]++;
}

static void begin_family(byte_buffer *out, const family *f) {
    buffer_print(out, "# HELP %s %s\n# TYPE %s %s\n", f->name, f->help, f->name, f->type);
}

/* Leaves the labels open. */
static void begin_sample(byte_buffer *out, const family *f, const char *suffix, const char *model) {
    buffer_print(out, "%s%s{model=\"", f->name, suffix);
    for (const char *c = model; *c; c++) {
        if (*c == '"' || *c == '\\' || *c == '\n') buffer_append(out, "\\", 1);
        buffer_append(out, *c == '\n' ? "n" : c, 1);
    }
    buffer_append(out, "\"", 1);
}

static void write_real(byte_buffer *out, double value) {
    char text[NUMBER_CHARS];
    buffer_append(out, text, number_format_double(value, text));
}

static void end_sample(byte_buffer *out, double value) {
    buffer_append(out, "} ", 2);
    write_real(out, value);
    buffer_append(out, "\n", 1);
}

static void write_histogram(byte_buffer *out, const family *f, const char *model, const histogram *h) {
    uint64_t count = 0;
    for (size_t i = 0; i <= TIME_BOUNDS; i++) {
        count += h->buckets[i];
        begin_sample(out, f, "_bucket", model);
        buffer_print(out, ",le=\"%s", i < TIME_BOUNDS ? "" : "+Inf");
        if (i < TIME_BOUNDS) write_real(out, time_bounds[i]);
        buffer_append(out, "\"", 1);
        end_sample(out, (double)count);
    }
    begin_sample(out, f, "_sum", model);
    end_sample(out, (double)h->nanoseconds / 1e9);
    begin_sample(out, f, "_count", model);
    end_sample(out, (double)count);
}

static void write_responses(byte_buffer *out, const family *f, const char *model,
                            const model_metrics *metrics) {
    for (size_t i = 0; i < COUNTED_STATUSES; i++) {
        begin_sample(out, f, "", model);
        buffer_print(out, ",code=\"%u\"", statuses[i]);
        end_sample(out, (double)metrics->responses[i]);
    }
}

static void write_plain(byte_buffer *out, const family *f, uint64_t value) {
    begin_family(out, f);
    buffer_print(out, "%s %" PRIu64 "\n", f->name, value);
}

static void write_resident_memory(byte_buffer *out) {
    char line[256];
    FILE *file = fopen("/proc/self/statm", "re");
    const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file) fclose(file);
    if (second)
        write_plain(out, &(family){"process_resident_memory_bytes", "gauge", "Resident memory."},
                    strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE));
}

void metrics_write(const server *s, byte_buffer *out) {
    const served_model *first = s->models, *end = first + s->model_count;
    const family responses = {"symgraph_requests_total", "counter",
                              "Inference requests, by their response's status."};
    begin_family(out, &responses);
    for (const served_model *m = first; m < end; m++)
        write_responses(out, &responses, m->given.name, &m->metrics);
    write_responses(out, &responses, "", &s->unknown_model);
    for (int i = 0; i < TIMINGS; i++) {
        begin_family(out, &timing_families[i]);
        for (const served_model *m = first; m < end; m++)
            write_histogram(out, &timing_families[i], m->given.name, &m->metrics.timings[i]);
    }
    for (int i = 0; i < TALLIES; i++) {
        begin_family(out, &tally_families[i]);
        for (const served_model *m = first; m < end; m++) {
            begin_sample(out, &tally_families[i], "", m->given.name);
            end_sample(out, (double)m->metrics.tallies[i]);
        }
    }
    write_plain(out, &(family){"symgraph_sessions", "gauge", "Runs that can go on at once."},
                (uint64_t)s->options.sessions);
    write_plain(out, &(family){"symgraph_busy_sessions", "gauge", "Runs that are going on."},
                pool_busy_count(s->pool));
    write_plain(out, &(family){"symgraph_connections", "gauge", "Open connections."},
                (uint64_t)s->connections);
    write_plain(out,
                &(family){"symgraph_refused_connections_total", "counter", "Connections over the limit."},
                s->refused_connections);
    write_plain(out,
                &(family){"symgraph_buffered_bytes", "gauge", "Bodies of requests and responses under way."},
                s->buffered_bytes);
    write_resident_memory(out);
}
