/* Non-maximum suppression. Kept boxes are chained by class, so that a box meets few of other classes. */
#include <math.h>
#include <string.h>

#include "codegen/cpu/kernels/kernels.h"
#include "ir/scalar_math.h"

#include "ir/sampling.h"

enum { CHAINS = 251, END = -1, POLLED_BOXES = 64 };

typedef struct kept_box {
    float box[4];
    int64_t class, next;
} kept_box;

typedef struct nms_plan {
    int64_t limit;
    sg_cpu_space kept;
} nms_plan;

static bool exceeds(const sg_nms_attrs *nms, float overlap) {
    return nms->inclusive ? overlap >= (float)nms->threshold : overlap > (float)nms->threshold;
}

static bool is_suppressed(const sg_nms_attrs *nms, const kept_box *kept, int64_t first,
                          const kept_box *later) {
    const float offset = (float)nms->size_offset, *b = later->box;
    bool skips_apart = !exceeds(nms, 0);
    for (int64_t i = first; i != END; i = kept[i].next) {
        const float *a = kept[i].box;
        int apart = (a[2] - b[0] + offset <= 0) + (b[2] - a[0] + offset <= 0) + (a[3] - b[1] + offset <= 0) +
                    (b[3] - a[1] + offset <= 0);
        if ((apart && skips_apart) || kept[i].class != later->class) continue;
        if (exceeds(nms, sg_box_overlap(a, b, offset))) return true;
    }
    return false;
}

static void suppress(const void *context, int64_t begin, int64_t end, int thread) {
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const nms_plan *plan = task->plan;
    const sg_view *valid = &task->in[1], *classes = &task->in[2], *keep = task->out;
    int64_t boxes = keep->shape.dim[1];
    bool real_classes = sg_dtype_is_float(classes->dtype);
    kept_box *kept = (kept_box *)sg_cpu_space_at(call, plan->kept, thread);
    for (int64_t item = begin; item < end; item++) {
        int64_t chains[CHAINS], count = 0;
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
            kept_box *box = &kept[count];
            *box = (kept_box){.class = class.integer, .next = *chain};
            memcpy(box->box, (const float *)call->in[0] + (item * boxes + n) * 4, sizeof box->box);
            bool has_equals = !real_classes || !isnan(class.real);
            if (has_equals && is_suppressed(&task->node->attrs.nms, kept, *chain, box)) continue;
            *chain = count++;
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
    plan->kept = sg_cpu_reserve(task, task->threads, plan->limit, sizeof(kept_box));
    return NULL;
}

const sg_cpu_kernel sg_cpu_nms = {"nms", offer_nms, build_nms};
