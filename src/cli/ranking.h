/* --top and --labels: the largest values of each row of an output. */
#ifndef SG_CLI_RANKING_H
#define SG_CLI_RANKING_H

#include "cli.h"
#include "json/writer.h"

/* A zeroed one has no labels. */
typedef struct label_list {
    char *text;
    const char **at;
    size_t count;
} label_list;

bool read_labels(const char *path, label_list *labels);
void release_labels(label_list *labels);

/* A row runs along the last axis that is longer than 1. With a writer, it becomes the member "top"; without
 * one, lines on standard output. */
void show_ranking(const sg_tensor *tensor, int top, const label_list *labels, json_writer *json);

#endif
