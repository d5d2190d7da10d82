/* The kernels for sm_90 alone, as generated for an H100, through the real NVRTC. Needs no GPU. */
#include <stdlib.h>

#include "codegen/cuda/compiler.h"
#include "codegen/cuda/fast/fast.h"
#include "fast_cases.h"
#include "support/testing.h"

/* Compiles the best candidate whose name has each of these parts, and says which parts occurred. */
static const char *const forms[] = {"wgmma", "teams 2", "split 3", "rnn"};

static unsigned compile_forms(const sg_cuda_job *job, unsigned wanted) {
    sg_cuda_candidates candidates;
    sg_cuda_list_candidates(job, &candidates);
    unsigned found = 0;
    for (int i = 0; i < candidates.count; i++)
        for (unsigned form = 0; form < SG_COUNT_OF(forms); form++) {
            if (!((wanted & ~found) >> form & 1U) || !strstr(candidates.at[i].name, forms[form])) continue;
            sg_cuda_kernel kernel = {0};
            sg_cubin cubin;
            ASSERT_OK(sg_cuda_generate(job, &candidates.at[i], &kernel));
            const sg_cuda_launch *product = &kernel.launches[kernel.launch_count - 1];
            ck_assert_int_le(product->shared_bytes, job->target->shared_bytes);
            const char *source = sg_text_chars(&product->source);
            ASSERT_OK(sg_cuda_compile(90, &source, 1, 1, &cubin));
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
        sg_cuda_target h100 = {90, 132, 227 * 1024, c->precision};
        sg_policy policy = sg_cuda_policy(&h100);
        sg_ir *ir;
        sg_schedule *schedule;
        ASSERT_OK(build_fast_case(c, &ir));
        ASSERT_OK(sg_schedule_create(ir, &policy, &schedule));
        for (int32_t i = 0; i < schedule->step_count; i++)
            found |= compile_forms(&(sg_cuda_job){&h100, ir, &schedule->steps[i]}, c->large ? ~found : 1U);
        sg_schedule_free(schedule);
        sg_ir_free(ir);
    }
    ck_assert_uint_eq(found, (1U << SG_COUNT_OF(forms)) - 1);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_form_compiles);
}
