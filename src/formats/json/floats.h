/* Reads the long lists of ordinary decimals that most of a request is. A pure function. */
#pragma once

#include <stddef.h>

/* Passes up to `most` numbers that each lie between two commas, rounds them correctly, and returns their
 * number. It stops at the comma before anything that needs a closer look: an exponent, more than 7 whole
 * digits, a value close to a tie, what is no number, and the last 100 or so bytes of the text. Without SSE2
 * it passes none. */
size_t json_scan_floats(const char **at, const char *end, size_t most, float *values);
