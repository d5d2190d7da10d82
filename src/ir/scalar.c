#include "ir/scalar.h"

#include <tgmath.h>

#include "ir/scalar_math.h"

#define TEXT_OR_NULL(text) (__builtin_strcmp(text, "SG_NO_FORM") == 0 ? NULL : (text))

static const sg_fn_info functions[SG_FN_COUNT] = {[SG_FN_OPERAND] = {"OPERAND", 0},
                                                  [SG_FN_LITERAL] = {"LITERAL", 0},
                                                  [SG_FN_CAST] = {"CAST", 1},
#define DESCRIBE(name, operand_count, predicate, float_form, integer_form) \
    [SG_FN_## \
        name] = {#name, operand_count, predicate, TEXT_OR_NULL(#float_form), TEXT_OR_NULL(#integer_form)},
                                                  SG_SCALAR_FUNCTIONS(DESCRIBE)};

const sg_fn_info *sg_fn_describe(sg_fn fn) {
    return &functions[fn];
}

#define FLOAT_CASE(name, operand_count, predicate, float_form, integer_form) \
    case SG_FN_##name: \
        return float_form;
#define INTEGER_CASE(name, operand_count, predicate, float_form, integer_form) \
    case SG_FN_##name: return integer_form;

/* One form serves signed and unsigned operands, and several functions share a form. */
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wsign-compare"
/* NOLINTBEGIN(bugprone-branch-clone) */
typedef double real;

static real apply_real(sg_fn fn, real a, real b, real c) {
    switch (fn) {
        SG_SCALAR_FUNCTIONS(FLOAT_CASE)
    default: return 0;
    }
}

static uint64_t apply_signed(sg_fn fn, int64_t a, int64_t b, int64_t c) {
    switch (fn) {
        SG_SCALAR_FUNCTIONS(INTEGER_CASE)
    default: return 0;
    }
}

static uint64_t apply_unsigned(sg_fn fn, uint64_t a, uint64_t b, uint64_t c) {
    switch (fn) {
        SG_SCALAR_FUNCTIONS(INTEGER_CASE)
    default: return 0;
    }
}
/* NOLINTEND(bugprone-branch-clone) */

static sg_number apply(const sg_expr *expr, const sg_instruction *instruction, const sg_number *results) {
    sg_fn fn = instruction->fn;
    int count = functions[fn].operand_count;
    sg_number x[3] = {{0}};
    for (int i = 0; i < count; i++) x[i] = results[instruction->arg[i]];
    if (fn == SG_FN_SELECT) return x[0].integer ? x[1] : x[2];
    sg_dtype from = expr->at[instruction->arg[0]].dtype, to = instruction->dtype;
    if (fn == SG_FN_CAST) return sg_number_cast(x[0], from, to);
    if (sg_dtype_is_float(from)) {
        real result = apply_real(fn, x[0].real, x[1].real, x[2].real);
        if (to == SG_BOOL) return (sg_number){.integer = result != 0};
        return (sg_number){to == SG_FLOAT64 ? result : (float)result};
    }
    uint64_t bits = from == SG_UINT64 ? apply_unsigned(fn, x[0].integer, x[1].integer, x[2].integer)
                                      : apply_signed(fn, x[0].integer, x[1].integer, x[2].integer);
    return sg_number_cast((sg_number){.integer = (int64_t)bits}, SG_INT64, to);
}

sg_number sg_expr_evaluate(const sg_expr *expr, const sg_number *operands) {
    sg_number results[SG_MAX_INSTRUCTIONS], last = {0};
    for (int i = 0; i < expr->count; i++) {
        const sg_instruction *instruction = &expr->at[i];
        switch (instruction->fn) {
        case SG_FN_OPERAND: last = operands[instruction->arg[0]]; break;
        case SG_FN_LITERAL: last = instruction->literal; break;
        default: last = apply(expr, instruction, results);
        }
        results[i] = last;
    }
    return last;
}
