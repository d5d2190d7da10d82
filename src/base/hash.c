#include "base/hash.h"

#include <string.h>
#include <xxhash.h>

sg_hash sg_hash_bytes(sg_hash hash, const void *bytes, size_t length) {
    XXH128_hash_t part = XXH3_128bits(bytes, length);
    uint64_t chain[] = {hash.low, hash.high, part.low64, part.high64};
    XXH128_hash_t whole = XXH3_128bits(chain, sizeof chain);
    return (sg_hash){whole.low64, whole.high64};
}

sg_hash sg_hash_string(sg_hash hash, const char *text) {
    return sg_hash_bytes(hash, text, strlen(text));
}

sg_hash sg_hash_int(sg_hash hash, int64_t value) {
    return sg_hash_bytes(hash, &value, sizeof value);
}
