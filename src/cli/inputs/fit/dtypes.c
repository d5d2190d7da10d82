/* Chooses the dtype in which the model gets each source. */
#include <stdlib.h>

#include "cli/inputs/fit/fitter.h"

static bool could_keep_dtype(const fitter *f, const source *s) {
    return !sg_model_has_fixed_dtypes(f->model) && accepts(f, (sg_fact){s->name, s->dtype, SG_UNKNOWN});
}

static void convert_to(const fitter *f, source *s, sg_dtype dtype) {
    if (dtype == s->dtype || dtype == SG_DTYPE_UNKNOWN || dtype == SG_STRING || s->dtype == SG_STRING) return;
    enum { MOST_INPUTS_FOR_HINTS = 16 }; /* each takes an inference */
    note("input '%s' is converted from %s to %s%s", s->name, sg_dtype_name(s->dtype), sg_dtype_name(dtype),
         f->input_count <= MOST_INPUTS_FOR_HINTS && could_keep_dtype(f, s) ? "; --dtype would keep it" : "");
    s->dtype = dtype;
}

/* Text has no dtype, and float64 and int64 are what NumPy gives when nobody chooses. */
static bool has_chosen_dtype(const fitter *f, const source *s, size_t input) {
    return f->stated_dtypes[input] ||
           (s->dtype != SG_DTYPE_UNKNOWN && s->dtype != SG_FLOAT64 && s->dtype != SG_INT64);
}

void fit_chosen_dtype(const fitter *f, source *s, size_t input, sg_dtype expected) {
    const sg_fact *stated = f->stated_dtypes[input];
    if (stated)
        s->dtype = stated->dtype;
    else if (has_chosen_dtype(f, s, input) && s->dtype != expected && !could_keep_dtype(f, s))
        convert_to(f, s, expected);
}

/* The remaining sources take the dtypes that the model and the chosen dtypes imply. */
void fit_other_dtypes(const fitter *f, source *const *feeds) {
    sg_fact *chosen = allocate(f->input_count, sizeof *chosen);
    size_t count = 0;
    for (size_t i = 0; i < f->input_count; i++)
        if (is_from_file(feeds[i]) && has_chosen_dtype(f, feeds[i], i))
            chosen[count++] = (sg_fact){feeds[i]->name, feeds[i]->dtype, SG_UNKNOWN};
    sg_inference *together = NULL;
    if (count > 0 && count < f->input_count)
        sg_error_free(sg_model_infer(f->model, chosen, count, &together));
    for (size_t i = 0; i < f->input_count; i++) {
        source *s = feeds[i];
        if (!is_from_file(s) || has_chosen_dtype(f, s, i)) continue;
        sg_dtype implied =
            (together ? sg_inference_get(together, SG_LIST_INPUTS, i) : expected_of(f, i)).dtype;
        if (s->dtype == SG_DTYPE_UNKNOWN)
            s->dtype = implied == SG_DTYPE_UNKNOWN ? SG_FLOAT32 : implied;
        else
            convert_to(f, s, implied);
    }
    sg_inference_free(together);
    free(chosen);
}
