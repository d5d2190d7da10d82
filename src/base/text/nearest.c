#include "base/text/nearest.h"

#include <stdio.h>
#include <string.h>

enum { MOST_EDITS = 4, CHARS_PER_EDIT = 3 };

static int fold(char c) {
    if (c >= 'A' && c <= 'Z') return c - 'A' + 'a';
    return c == '-' ? '_' : (unsigned char)c;
}

static int least(int a, int b) {
    return a < b ? a : b;
}

/* Insertions, deletions, changes and swaps of neighbours, or anything above `limit` once that is passed. */
static int count_edits(const char *a, int a_length, const char *b, int b_length, int limit) {
    int rows[3][SG_NEAREST_MOST_CHARS + 1];
    for (int j = 0; j <= b_length; j++) rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        int lowest = row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            row[j] =
                least(least(above[j], row[j - 1]) + 1, above[j - 1] + (fold(a[i - 1]) != fold(b[j - 1])));
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) && fold(a[i - 2]) == fold(b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
            lowest = least(lowest, row[j]);
        }
        if (lowest > limit) return lowest;
    }
    return rows[a_length % 3][b_length];
}

void sg_nearest_offer(sg_nearest *nearest, const char *candidate) {
    int typed = (int)strnlen(nearest->typed, SG_NEAREST_MOST_CHARS + 1);
    int length = (int)strnlen(candidate, SG_NEAREST_MOST_CHARS + 1);
    if (typed > SG_NEAREST_MOST_CHARS || length > SG_NEAREST_MOST_CHARS) return;
    int limit = least((typed + 1) / CHARS_PER_EDIT, MOST_EDITS);
    int distance = count_edits(nearest->typed, typed, candidate, length, limit);
    if (distance > limit) {
        /* Exports put long prefixes before the names that people remember, and people abbreviate. */
        if (typed < CHARS_PER_EDIT || !strstr(candidate, nearest->typed)) return;
        distance = MOST_EDITS + length - typed;
    }
    if (nearest->best && distance >= nearest->distance) return;
    nearest->best = candidate;
    nearest->distance = distance;
}

sg_hint sg_nearest_hint(const sg_nearest *nearest) {
    sg_hint hint = {""};
    if (nearest->best) snprintf(hint.chars, sizeof hint.chars, "; did you mean '%s'?", nearest->best);
    return hint;
}
