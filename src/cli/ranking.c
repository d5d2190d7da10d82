#include "ranking.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool read_labels(const char *path, label_list *labels) {
    labels->text = read_text_file(path);
    if (!labels->text) return false;
    labels->at = allocate(strlen(labels->text), sizeof *labels->at);
    for (char *rest = labels->text; rest && *rest;) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "\r")] = '\0';
        labels->at[labels->count++] = line;
    }
    return true;
}

void release_labels(label_list *labels) {
    free(labels->text);
    free(labels->at);
}

typedef struct ranked {
    double value;
    int64_t index;
} ranked;

/* NaN comes last, and equal values keep their order. */
static int largest_first(const void *first, const void *second) {
    const ranked *a = first, *b = second;
    if (isnan(a->value) != isnan(b->value)) return isnan(a->value) ? 1 : -1;
    if (a->value > b->value || a->value < b->value) return a->value > b->value ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static void show_entry(const ranked *entry, const label_list *labels, json_writer *json) {
    const char *label = (size_t)entry->index < labels->count ? labels->at[entry->index] : NULL;
    if (json) {
        json_open(json, NULL, '{');
        json_integer(json, "index", entry->index);
        json_real(json, "value", entry->value);
        if (label) json_string(json, "label", label);
        json_close(json, '}');
        return;
    }
    printf("  %5" PRId64 "  %-*.6g", entry->index, label ? 13 : 0, entry->value);
    if (label) print_text(stdout, label, 0);
    putchar('\n');
}

void show_ranking(const sg_tensor *tensor, int top, const label_list *labels, json_writer *json) {
    int64_t length = 1, count = sg_tensor_count(tensor);
    for (int axis = 0; count && axis < sg_tensor_rank(tensor); axis++)
        if (sg_tensor_dims(tensor)[axis] > 1) length = sg_tensor_dims(tensor)[axis];
    if (labels->text && labels->count != (size_t)length)
        note("there are %zu labels for rows of %" PRId64 " values", labels->count, length);
    ranked *row = allocate((size_t)length, sizeof *row);
    if (json) json_open(json, "top", '[');
    for (int64_t first = 0; first < count; first += length) {
        for (int64_t i = 0; i < length; i++) row[i] = (ranked){sg_tensor_get(tensor, first + i), i};
        qsort(row, (size_t)length, sizeof *row, largest_first);
        if (json)
            json_open(json, NULL, '[');
        else if (count > length)
            printf(" row %" PRId64 ":\n", first / length);
        for (int64_t i = 0; i < top && i < length; i++) show_entry(&row[i], labels, json);
        if (json) json_close(json, ']');
    }
    if (json) json_close(json, ']');
    free(row);
}
