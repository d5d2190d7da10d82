/* Inference from the shapes and dtypes of the sources that feed a model. */
#ifndef SG_CLI_INPUTS_FIT_FEED_FACTS_H
#define SG_CLI_INPUTS_FIT_FEED_FACTS_H

#include "cli/inputs/source.h"

typedef struct feed_facts {
    sg_fact *at;
    shape *shapes;
    size_t count;
} feed_facts;

/* Of the inputs that are fed from files. `rows`, unless 0, replaces their first dimension. */
feed_facts facts_of_feeds(const sg_model *model, source *const *feeds, int64_t rows);
void release_feed_facts(feed_facts *facts);
sg_error *infer_from_feeds(const sg_model *model, source *const *feeds, int64_t rows,
                           sg_inference **inference);

#endif
