/* A model in several files: archives, compiled files, shapes files, weight shards and vocabularies. */
#include "fuzz.h"

bool fuzz_target(const uint8_t *data, size_t size) {
    return accepted(
        exercise_package(data, size, &(sg_session_options){sizeof(sg_session_options), .threads = 1}));
}
