/* A model's outputs, from one run or from many. */
#ifndef SG_CLI_OUTPUTS_RESULTS_H
#define SG_CLI_OUTPUTS_RESULTS_H

#include "compare.h"
#include "ranking.h"

typedef struct results {
    const sg_model *model;
    size_t count;
    const sg_tensor **tensors; /* borrowed */
    char **names;              /* distinct, unlike the outputs' own */
    deviation *deviations;
    ranking_style ranking;
} results;

/* Without tensors yet. */
results begin_results(const sg_model *model);
void release_results(results *r);

void write_results_json(const results *r);
void print_results(const results *r);

/* One numeric element, in few digits that read back exactly. */
typedef struct element_text {
    char chars[NUMBER_CHARS + 1];
} element_text;
element_text describe_element(const sg_tensor *tensor, int64_t index);

#endif
