/* The kernels that only sm_75 or sm_90 have, as generated for a T4 and an H100, through the real NVRTC. Needs
 * no GPU. */
#include <stdlib.h>

#include "codegen/cuda/kernels/fast/fast.h"
#include "cubins.h"
#include "fast_cases.h"
#include "support/testing.h"

enum { FORM_COUNT = 11 };

static const struct card_forms {
    int arch;
    const char *forms[FORM_COUNT];
} cards[] = {{75,
              {"mma 16", "mma 64", "mma 128x128", "attention", "split", "depthwise", "row norm",
               "int8 mma 64", "int8 mma 128x128", "int8 depthwise", "int4 weights"}},
             {90,
              {"wgmma", "teams 2", "split 3", "rnn", "paired", "kept", "int8 wgmma 64x32",
               "int8 wgmma 128x256", "int8 mma", "int4 weights", "chain"}}};

/* Compiles the best candidate whose name has each of these parts, and says which parts occurred. */
static unsigned compile_forms(const sg_cuda_job *job, const char *const *forms, unsigned wanted) {
    sg_cuda_candidates candidates;
    sg_cuda_list_candidates(job, &candidates);
    unsigned found = 0;
    for (int i = 0; i < candidates.count; i++)
        for (unsigned form = 0; form < FORM_COUNT; form++) {
            if (!((wanted & ~found) >> form & 1U) || !strstr(candidates.at[i].name, forms[form])) continue;
            sg_cuda_kernel kernel = {0};
            sg_cubin cubin;
            ASSERT_OK(sg_cuda_generate(job, &candidates.at[i], &kernel));
            const sg_cuda_launch *product = &kernel.launches[kernel.launch_count - 1];
            ck_assert_int_le(product->shared_bytes, job->target->shared_bytes);
            const char *source = sg_text_chars(&product->source);
            ASSERT_OK(compile_cubins(job->target->arch, &source, 1, 1, &cubin));
            ck_assert_uint_gt(cubin.length, 0);
            free(cubin.bytes);
            sg_cuda_kernel_release(&kernel);
            found |= 1U << form;
        }
    return found;
}

START_TEST(each_form_compiles) {
    unsigned found = 0;
    for (const fast_case *c = fast_cases; c < fast_cases + fast_case_count; c++) {
        sg_cuda_target card = sg_cuda_usual_card(cards[_i].arch);
        card.precision = c->precision;
        sg_policy policy = sg_cuda_policy(&card);
        if (card.arch < 80 && c->precision != SG_PRECISION_F16 && c->precision != SG_PRECISION_F32) continue;
        sg_ir *ir;
        sg_schedule *schedule;
        ASSERT_OK(build_fast_case(c, &ir));
        sg_cuda_allow_chains(&policy, ir);
        /* Each case's products, and each of its chains. */
        unsigned always = card.arch == 90 && !c->large ? 1U | 1U << (FORM_COUNT - 1) : 0;
        ASSERT_OK(sg_schedule_create(ir, &policy, &schedule));
        for (int32_t i = 0; i < schedule->step_count; i++)
            found |= compile_forms(&(sg_cuda_job){&card, ir, &schedule->steps[i]}, cards[_i].forms,
                                   ~found | always);
        sg_schedule_free(schedule);
        sg_ir_free(ir);
    }
    ck_assert_uint_eq(found, (1U << FORM_COUNT) - 1);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, each_form_compiles, 0, SG_COUNT_OF(cards));
}
