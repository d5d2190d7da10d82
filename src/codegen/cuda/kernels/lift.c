#include "codegen/cuda/kernels/lift.h"

#include <stdlib.h>
#include <string.h>

/* A launch has 4 KiB of parameters. The rest is for its pointers and tensor maps. */
enum { MOST_ARGUMENTS = 448 };

typedef struct lifter {
    sg_text source;
    int count;
    int64_t arguments[MOST_ARGUMENTS + 2];
} lifter;

/* Granlund and Montgomery's multiplier in the low half, and the shift in the high one: see
 * sg_divisor_argument. A kernel with larger divisors has 64-bit indices, and does not read them. */
static int64_t division_word(int64_t size) {
    uint64_t divisor = (uint64_t)sg_min(sg_max(size, 1), INT32_MAX), shift = 0;
    while ((uint64_t)1 << shift < divisor) shift++;
    uint64_t multiplier = ((((uint64_t)1 << shift) - divisor) << 32) / divisor + 1;
    return (int64_t)(shift << 32 | multiplier);
}

static void add_string(sg_text *text, const char *string) {
    sg_text_append(text, string, strlen(string));
}

static bool ends_with(const char *begin, const char *end, const char *word) {
    size_t length = strlen(word);
    return (size_t)(end - begin) >= length && memcmp(end - length, word, length) == 0;
}

/* `bracket` is a '<' at or after `*rest`. If a size starts there, `*rest` moves past it. */
static void lift_at(lifter *l, const char **rest, const char *bracket) {
    static const char *const marks[] = {"sg_size", "sg_bits", "sg_divisor"};
    for (size_t i = 0; i < SG_COUNT_OF(marks); i++) {
        if (!ends_with(*rest, bracket, marks[i])) continue;
        bool divides = i == 2;
        sg_text_append(&l->source, *rest, (size_t)(bracket - *rest) - strlen(marks[i]));
        sg_text_add(&l->source, divides ? "sg_divisor_argument<sg_words, %d" : "sg_argument<sg_words, %d",
                    l->count);
        /* A negative number wraps to its bits. */
        int64_t value = l->arguments[l->count++] = (int64_t)strtoull(bracket + 1, (char **)rest, 0);
        if (divides) l->arguments[l->count++] = division_word(value);
        return;
    }
}

static sg_error *lift_launch(sg_cuda_launch *launch, lifter *l) {
    static const char head[] = "sg_kernel(";
    const char *source = sg_text_chars(&launch->source), *rest = source;
    while (*rest == '#') rest = strchr(rest, '\n') + 1;
    sg_text_append(&l->source, source, (size_t)(rest - source));
    add_string(&l->source, "SG_DEFINE_WORDS(sg_kernel)\n");
    /* All sizes stand in the types before the kernel. */
    const char *parameters = strstr(rest, head) + strlen(head);
    for (const char *at = strchr(rest, '<'); at && at < parameters && l->count <= MOST_ARGUMENTS;
         at = strchr(at + 1, '<'))
        lift_at(l, &rest, at);
    if (l->count == 0) l->arguments[l->count++] = 0;
    sg_text_append(&l->source, rest, (size_t)(parameters - rest));
    sg_text_add(&l->source, "const __grid_constant__ sg_arguments<%d> arguments,", l->count);
    add_string(&l->source, parameters);
    SG_TRY(sg_text_error(&l->source));
    launch->argument_bytes = (size_t)l->count * sizeof *l->arguments;
    launch->arguments = malloc(launch->argument_bytes);
    if (!launch->arguments) return sg_out_of_memory();
    memcpy(launch->arguments, l->arguments, launch->argument_bytes);
    return NULL;
}

sg_error *sg_cuda_lift_sizes(sg_cuda_kernel *kernel, bool *fits) {
    *fits = true;
    for (size_t n = 0; n < kernel->launch_count; n++) {
        sg_cuda_launch *launch = &kernel->launches[n];
        lifter l;
        l.source = (sg_text){0};
        l.count = 0;
        sg_text_reserve(&l.source, 2 * launch->source.length);
        sg_error *error = lift_launch(launch, &l);
        sg_text_release(&launch->source);
        launch->source = l.source;
        SG_TRY(error);
        *fits &= l.count <= MOST_ARGUMENTS;
    }
    return NULL;
}
