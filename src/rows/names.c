#include "rows/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct listed {
    const char *name;
    size_t index;
} listed;

static int by_name(const void *a, const void *b) {
    return strcmp(((const listed *)a)->name, ((const listed *)b)->name);
}

static int by_name_and_index(const void *first, const void *second) {
    const listed *a = first, *b = second;
    int order = by_name(a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* With the next suffix that gives none of the sorted names. */
static char *with_suffix(const char *name, size_t *suffix, const listed *sorted, size_t count) {
    for (;;) {
        char *made;
        if (asprintf(&made, "%s_%zu", name, ++*suffix) < 0) return NULL;
        if (!bsearch(&(listed){made}, sorted, count, sizeof *sorted, by_name)) return made;
        free(made);
    }
}

static bool fill(char **names, listed *sorted, size_t count) {
    qsort(sorted, count, sizeof *sorted, by_name_and_index);
    for (size_t i = 0, suffix = 0; i < count; i++) {
        bool repeats = i > 0 && by_name(&sorted[i - 1], &sorted[i]) == 0;
        if (!repeats) suffix = 0;
        char *name = repeats ? with_suffix(sorted[i].name, &suffix, sorted, count) : strdup(sorted[i].name);
        if (!name) return false;
        names[sorted[i].index] = name;
    }
    return true;
}

char **distinct_names(const sg_model *model, sg_list list) {
    size_t count = sg_model_count(model, list);
    char **names = calloc(count + 1, sizeof *names);
    listed *sorted = calloc(count + 1, sizeof *sorted);
    for (size_t i = 0; sorted && i < count; i++) sorted[i] = (listed){sg_model_name(model, list, i), i};
    bool ok = names && sorted && fill(names, sorted, count);
    free(sorted);
    if (ok) return names;
    for (size_t i = 0; names && i < count; i++) free(names[i]);
    free(names);
    return NULL;
}

void free_names(char **names) {
    for (char **name = names; name && *name; name++) free(*name);
    free(names);
}
