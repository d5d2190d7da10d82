#include "serve/models/metrics.h"

#include "serve/protocol/reply.h"

const double time_bounds[TIME_BOUNDS] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                         0.05,   0.1,     0.25,   0.5,   1,      2.5,   5,    10};
const unsigned counted_statuses[COUNTED_STATUSES] = {
    STATUS_OK,        STATUS_BAD_REQUEST,    STATUS_NOT_FOUND, STATUS_WRONG_METHOD, STATUS_TOO_SLOW,
    STATUS_TOO_LARGE, STATUS_WRONG_ENCODING, STATUS_INTERNAL,  STATUS_UNAVAILABLE};

void metrics_time(model_metrics *metrics, timing which, double seconds) {
    size_t bucket = 0;
    while (bucket < TIME_BOUNDS && seconds > time_bounds[bucket]) bucket++;
    metrics->timings[which].buckets[bucket]++;
    metrics->timings[which].nanoseconds += (uint64_t)(seconds * 1e9);
}

void metrics_count_response(model_metrics *metrics, unsigned status) {
    for (size_t i = 0; i < COUNTED_STATUSES; i++)
        if (counted_statuses[i] == status) metrics->responses[i]++;
}
