/* Settles the shape and dtype in which the model is given each source, by asking inference what would fit. */
#ifndef SG_CLI_INPUTS_FIT_H
#define SG_CLI_INPUTS_FIT_H

#include "cli/inputs/source.h"

/* Fills `feeds`, which has room for the model's inputs, with the source of each, or NULL. With `by_rows`, the
 * first axis of every source is its rows. A conflict that nothing mends is left for the caller to find. */
bool fit_sources(const sg_model *model, const arguments *args, bool by_rows, source_list *sources,
                 source **feeds);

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
