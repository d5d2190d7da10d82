#include "cli/inputs/fit/feed_facts.h"

#include <stdlib.h>

feed_facts facts_of_feeds(const sg_model *model, source *const *feeds, int64_t rows) {
    size_t inputs = sg_model_count(model, SG_LIST_INPUTS);
    feed_facts facts = {allocate(inputs, sizeof(sg_fact)), allocate(inputs, sizeof(shape))};
    for (size_t i = 0; i < inputs; i++) {
        if (!is_from_file(feeds[i])) continue;
        shape *s = &facts.shapes[facts.count];
        *s = feeds[i]->shape;
        if (rows) s->dims[0] = rows;
        facts.at[facts.count++] = (sg_fact){feeds[i]->name, feeds[i]->dtype, s->rank, s->dims};
    }
    return facts;
}

void release_feed_facts(feed_facts *facts) {
    free(facts->at);
    free(facts->shapes);
}

sg_error *infer_from_feeds(const sg_model *model, source *const *feeds, int64_t rows,
                           sg_inference **inference) {
    feed_facts facts = facts_of_feeds(model, feeds, rows);
    sg_error *error = sg_model_infer(model, facts.at, facts.count, inference);
    release_feed_facts(&facts);
    return error;
}
