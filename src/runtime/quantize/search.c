/* Chooses the weights to spare. Each level of each weight is tried alone, on a few calibration samples. The
 * squares of such errors roughly add up, which orders the possible changes by what they gain for their cost.
 * The held-out samples only decide how many of the changes are made. */
#include <math.h>

#include "runtime/quantize/quantizer.h"

enum { RANKING_SAMPLES = 8 };
/* No bargain is sought below this. */
static const double small_error = 0.005;

typedef struct ranked {
    double harm[SG_LEVEL_COUNT], cost[SG_LEVEL_COUNT];
} ranked;

typedef struct change {
    sg_candidate *candidate;
    sg_level level;
    double benefit, cost; /* the harm that it removes, and what that costs */
} change;

/* What a level gives up of the speed and the size that the model could have, as shares. */
static void set_costs(const sg_quantizer *q, ranked *ranks) {
    static const double of_time[SG_LEVEL_COUNT] = {0, 0, 0.1, 1, 1},
                        of_size[SG_LEVEL_COUNT] = {0, 0.3, 0.3, 0.3, 3};
    double flops = 1, count = 0, least = 0.1 / (double)q->candidate_count;
    for (size_t i = 0; i < q->candidate_count; i++) {
        flops += q->candidates[i].flops;
        count += (double)sg_tensor_count(q->candidates[i].values);
    }
    for (size_t i = 0; i < q->candidate_count; i++) {
        const sg_candidate *c = &q->candidates[i];
        for (int level = 0; level < SG_LEVEL_COUNT; level++)
            ranks[i].cost[level] = of_time[level] * (c->flops / flops + least) +
                                   of_size[level] * ((double)sg_tensor_count(c->values) / count + least);
    }
}

/* Where a layer's first level does less harm than `slight`, its 8-bit weight alone is taken to do none. */
static sg_error *measure_harms(sg_quantizer *q, double slight, ranked *ranks) {
    static const double greatest_harm = 1e6;
    for (size_t i = 0; i < q->candidate_count; i++) q->candidates[i].level = SG_LEVEL_FLOAT;
    for (size_t i = 0; i < q->candidate_count; i++) {
        sg_candidate *c = &q->candidates[i];
        for (c->level = sg_first_level(c); c->level < SG_LEVEL_FLOAT; c->level++) {
            double error = 0;
            bool is_slight = c->level == SG_LEVEL_8_BITS && c->level > sg_first_level(c) &&
                             ranks[i].harm[sg_first_level(c)] < slight;
            if (!is_slight && c->levels & 1U << c->level)
                SG_TRY(sg_measure_levels(q, &q->calibration, NULL, &error));
            ranks[i].harm[c->level] = fmin(error * error, greatest_harm);
        }
        SG_TRY(sg_report_progress(q, "ranking the layers", i + 1, q->candidate_count));
    }
    return NULL;
}

static void make_changes(sg_quantizer *q, const change *changes, size_t count) {
    for (size_t i = 0; i < q->candidate_count; i++)
        q->candidates[i].level = sg_first_level(&q->candidates[i]);
    for (size_t i = 0; i < count; i++) changes[i].candidate->level = changes[i].level;
}

/* Without a candidate once all are in float. */
static change best_change(const sg_quantizer *q, const ranked *ranks) {
    change best = {0};
    for (size_t i = 0; i < q->candidate_count; i++) {
        sg_candidate *c = &q->candidates[i];
        const ranked *r = &ranks[i];
        for (sg_level level = c->level + 1; level < SG_LEVEL_COUNT; level++) {
            if (!(c->levels & 1U << level)) continue;
            change next = {c, level, r->harm[c->level] - r->harm[level], r->cost[level] - r->cost[c->level]};
            if (!best.candidate || next.benefit / next.cost > best.benefit / best.cost) best = next;
        }
    }
    return best;
}

/* Keeps a few of the calibration samples, evenly spread. */
static sg_error *thin_samples(sg_quantizer *q, sg_session *floats) {
    sg_sample_set *set = &q->calibration;
    size_t count = set->count < RANKING_SAMPLES ? set->count : RANKING_SAMPLES;
    for (size_t i = 0; i < count; i++) set->inputs[i] = set->inputs[i * set->count / count];
    set->count = count;
    return sg_record_expected(q, floats, set);
}

/* The leading changes that each remove much of the remaining harm for little, as for a layer whose input has
 * outliers. A slight one counts only on the way to a larger. */
static size_t count_bargains(const change *changes, size_t count) {
    static const double least_share = 0.04, least_return = 6;
    double left = 0;
    for (size_t i = 0; i < count; i++) left += changes[i].benefit;
    size_t taken = 0;
    for (size_t i = 0; i < count && left > small_error * small_error; left -= changes[i++].benefit) {
        if (changes[i].benefit <= left * least_return * changes[i].cost) break;
        if (changes[i].benefit > left * least_share) taken = i + 1;
    }
    return taken;
}

static sg_error *try_changes(sg_quantizer *q, const change *changes, size_t count, bool *suffice) {
    double error;
    make_changes(q, changes, count);
    SG_TRY(sg_measure_levels(q, &q->held_out, NULL, &error));
    *suffice = error <= q->options.tolerance;
    return NULL;
}

/* All the changes give the float model. Every smaller number that is accepted has been measured. */
static sg_error *bisect(sg_quantizer *q, const change *changes, size_t too_few, size_t enough) {
    size_t rounds = 1;
    while ((size_t)1 << rounds < enough - too_few) rounds++;
    for (size_t round = 1; too_few + 1 < enough; round++) {
        size_t middle = (too_few + enough) / 2;
        bool suffice;
        SG_TRY(try_changes(q, changes, middle, &suffice));
        *(suffice ? &enough : &too_few) = middle;
        SG_TRY(sg_report_progress(q, "meeting the tolerance", round, rounds));
    }
    make_changes(q, changes, enough);
    return NULL;
}

sg_error *sg_spare_weights(sg_quantizer *q, sg_session *floats, bool is_tolerable, bool takes_bargains) {
    ranked *ranks = SG_NEW(&q->arena, ranked, q->candidate_count);
    change *changes = SG_NEW(&q->arena, change, q->candidate_count * SG_LEVEL_COUNT);
    if (!ranks || !changes) return sg_out_of_memory();
    set_costs(q, ranks);
    SG_TRY(thin_samples(q, floats));
    SG_TRY(measure_harms(q, is_tolerable ? small_error * small_error / 10 : 0, ranks));
    make_changes(q, changes, 0);
    size_t count = 0;
    for (change next; (next = best_change(q, ranks)).candidate; changes[count++] = next)
        next.candidate->level = next.level;
    size_t bargains = takes_bargains ? count_bargains(changes, count) : 0;
    bool suffice = false;
    if (bargains) SG_TRY(try_changes(q, changes, bargains, &suffice));
    if (suffice) return NULL;
    if (!is_tolerable) return bisect(q, changes, bargains, count);
    make_changes(q, changes, 0);
    return NULL;
}
