#include "fuzz.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer sets the name
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_target(data, size);
    return 0;
}
// NOLINTEND(readability-identifier-naming)
