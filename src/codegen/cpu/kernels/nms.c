/* Non-maximum suppression. Kept boxes are chained by class, so that a box meets few of other classes. */
#include <math.h>

#include "codegen/cpu/kernels/kernels.h"
#include "ir/scalar_math.h"

#include "ir/sampling.h"

enum { CHAINS = 251, END = -1, POLLED_BOXES = 64, BATCH = 8 };

/* Kept boxes of one chain, with their coordinates side by side for a vector loop. */
typedef struct kept_boxes {
    float edges[4][BATCH], areas[BATCH];
    int64_t classes[BATCH], count, next;
} kept_boxes;

typedef struct nms_plan {
    int64_t limit;
    sg_cpu_space kept;
} nms_plan;

static bool exceeds(const sg_nms_attrs *nms, float overlap) {
    return nms->inclusive ? overlap >= (float)nms->threshold : overlap > (float)nms->threshold;
}

static float area_of(const float *box, float offset) {
    return sg_box_area(box[2] - box[0], box[3] - box[1], offset);
}

/* Sets those that may overlap `box` enough. It errs towards yes, as for a NaN. */
static bool find_suspects(const kept_boxes *kept, const float *box, float area, float offset, float threshold,
                          int32_t *suspects) {
    float low = threshold * 0.999F;
    int32_t any = 0;
    for (int i = 0; i < BATCH; i++) {
        float sides[2];
        for (int k = 0; k < 2; k++) {
            float begin = kept->edges[k][i], end = kept->edges[2 + k][i];
            float side = (box[2 + k] < end ? box[2 + k] : end) - (box[k] > begin ? box[k] : begin) + offset;
            sides[k] = side + fabsf(side);
        }
        float shared = sides[0] * sides[1] / 4;
        any |= suspects[i] = !(shared < low * (kept->areas[i] + area - shared));
    }
    return any;
}

static bool is_suppressed(const sg_nms_attrs *nms, const kept_boxes *all, int64_t first, const float *box,
                          int64_t class) {
    const float offset = (float)nms->size_offset, area = area_of(box, offset);
    for (int64_t at = first; at != END; at = all[at].next) {
        const kept_boxes *kept = &all[at];
        int32_t suspects[BATCH];
        if (!find_suspects(kept, box, area, offset, (float)nms->threshold, suspects)) continue;
        for (int64_t i = 0; i < kept->count; i++) {
            if (!suspects[i] || kept->classes[i] != class) continue;
            float other[] = {kept->edges[0][i], kept->edges[1][i], kept->edges[2][i], kept->edges[3][i]};
            if (exceeds(nms, sg_box_overlap(other, box, offset))) return true;
        }
    }
    return false;
}

static void keep_box(kept_boxes *all, int64_t *used, int64_t *chain, const float *box, float area,
                     int64_t class) {
    if (*chain == END || all[*chain].count == BATCH) {
        all[*used] = (kept_boxes){.next = *chain};
        *chain = (*used)++;
    }
    kept_boxes *kept = &all[*chain];
    for (int k = 0; k < 4; k++) kept->edges[k][kept->count] = box[k];
    kept->areas[kept->count] = area;
    kept->classes[kept->count++] = class;
}

static void suppress(const void *context, int64_t begin, int64_t end, int thread) {
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const nms_plan *plan = task->plan;
    const sg_view *valid = &task->in[1], *classes = &task->in[2], *keep = task->out;
    int64_t boxes = keep->shape.dim[1];
    bool real_classes = sg_dtype_is_float(classes->dtype);
    const sg_nms_attrs *nms = &task->node->attrs.nms;
    kept_boxes *kept = (kept_boxes *)sg_cpu_space_at(call, plan->kept, thread);
    for (int64_t item = begin; item < end; item++) {
        int64_t chains[CHAINS], count = 0, used = 0;
        for (int i = 0; i < CHAINS; i++) chains[i] = END;
        for (int64_t n = 0; n < boxes; n++) {
            if (sg_cpu_stops_at(call, n, POLLED_BOXES)) return;
            char *keeps = call->out[0] + item * keep->stride[0] + n * keep->stride[1];
            *keeps = 0;
            if (count == plan->limit || !call->in[1][item * valid->stride[0] + n * valid->stride[1]])
                continue;
            sg_number class = sg_number_load(classes->dtype, call->in[2],
                                             item * classes->stride[0] + n * classes->stride[1]);
            if (real_classes && class.real == 0) class.real = 0; /* -0 is the same class */
            int64_t *chain = &chains[(uint64_t) class.integer % CHAINS];
            const float *box = (const float *)call->in[0] + (item * boxes + n) * 4;
            bool has_equals = !real_classes || !isnan(class.real);
            if (has_equals && is_suppressed(nms, kept, *chain, box, class.integer)) continue;
            keep_box(kept, &used, chain, box, area_of(box, (float)nms->size_offset), class.integer);
            count++;
            *keeps = 1;
        }
    }
}

static int64_t most_kept(const sg_node *node, int64_t boxes) {
    return node->attrs.nms.keep_at_most > 0 ? sg_min(node->attrs.nms.keep_at_most, boxes) : boxes;
}

static sg_cpu_offer offer_nms(const sg_cpu_planner *planner, const sg_node *node) {
    const int64_t *dim = sg_cpu_shape(planner, node->first_output)->dim;
    double pairs = (double)dim[0] * (double)dim[1] * (double)most_kept(node, dim[1]);
    return (sg_cpu_offer){true, planner->costs->nms_pair * pairs};
}

static sg_error *build_nms(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(nms_plan, plan);
    sg_cpu_restage_dense(task->in, SG_FLOAT32, NULL);
    plan->limit = most_kept(task->node, task->out->shape.dim[1]);
    sg_cpu_share(planner, task, suppress, task->out->shape.dim[0]);
    plan->kept = sg_cpu_reserve(task, task->threads, plan->limit / BATCH + sg_min(plan->limit, CHAINS),
                                sizeof(kept_boxes));
    return NULL;
}

const sg_cpu_kernel sg_cpu_nms = {"nms", offer_nms, build_nms};
