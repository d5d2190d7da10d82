/* What the steps of fitting share: the model's inputs, and what is known of them before any is fed. */
#ifndef SG_CLI_INPUTS_FITTER_H
#define SG_CLI_INPUTS_FITTER_H

#include "cli/inputs/source.h"

typedef struct named_input {
    const char *name;
    size_t input;
} named_input;

typedef struct fitter {
    const sg_model *model;
    const arguments *args;
    bool by_rows;
    size_t input_count;
    sg_inference *unfed;  /* what the model says of its inputs by itself; NULL if that is a conflict */
    named_input *by_name; /* sorted */
    const sg_fact **stated_shapes,
        **stated_dtypes; /* by input: the last --shape and --dtype about it, or NULL */
} fitter;

/* Release the result. */
fitter make_fitter(const sg_model *model, const arguments *args, bool by_rows);
void release_fitter(fitter *f);

const char *input_name(const fitter *f, size_t input);
/* SIZE_MAX if there is none. A name that is left out is that of the only input. */
size_t input_named(const fitter *f, const char *name);
sg_fact expected_of(const fitter *f, size_t input);
/* Whether inference finds no conflict. Each call takes time in proportion to the graph. */
bool accepts(const fitter *f, sg_fact fact);
/* On all axes but one, which may be none. */
bool agrees(const sg_fact *known, const shape *s, int but_axis);
/* It borrows both. */
sg_fact shape_fact(const char *name, const shape *s);

/* ---- batch_axis.c ---- */

/* Gives an axis to the arrays among the feeds, if they fit only so or if --shape says so. */
bool add_batch_axes(const fitter *f, source *const *feeds);

#endif
