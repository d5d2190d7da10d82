/* Operators that read or make the bytes of strings: those that Keras's look-up and hashing layers export. */
#include <string.h>

#include "dialects/tensorflow/ops/control.h"

enum { ON_STRINGS = SG_OP_ON_HOST | SG_OP_MOVES_STRINGS, WIDEST = 1024 };

typedef struct {
    int64_t num_buckets;
} bucket_attrs;

static const sg_attr bucket_schema[] = {SG_INT(bucket_attrs, num_buckets, SG_REQUIRED, SG_AT_LEAST(1)), {0}};

static void bucket_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_has_dtype(in, SG_IN(0), SG_STRING);
    sg_has_dtype(in, SG_OUT(0), SG_INT64);
    sg_same_shape(in, SG_IN(0), SG_OUT(0));
}

static void bucket_lower(sg_builder *b, const sg_call *call) {
    const bucket_attrs *a = call->attrs;
    call->y[0] = sg_on_host(b, &(sg_host_attrs){SG_HOST_HASH_BUCKET, .buckets = a->num_buckets}, call->x, 1,
                            &call->y_types[0]);
}

typedef struct {
    int64_t width;
    const char *fill;
} as_string_attrs;

static const sg_attr as_string_schema[] = {SG_INT(as_string_attrs, width, "-1", SG_BETWEEN(-1, WIDEST)),
                                           SG_TEXT(as_string_attrs, fill, ""),
                                           SG_IGNORED(precision),
                                           SG_IGNORED(scientific),
                                           SG_IGNORED(shortest),
                                           {0}};

static void as_string_infer(sg_infer *in, const void *attrs) {
    const as_string_attrs *a = attrs;
    sg_dtype dtype = sg_known_dtype(in, SG_IN(0));
    if (dtype && !sg_dtype_is_integer(dtype) && dtype != SG_BOOL)
        sg_refuse(in, "it is supported for integers and bool, not for %s", sg_dtype_name(dtype));
    if (strlen(a->fill) > 1 || !strchr(" +-0#", *a->fill)) sg_reject(in, "'%s' is no fill", a->fill);
    sg_has_dtype(in, SG_OUT(0), SG_STRING);
    sg_same_shape(in, SG_IN(0), SG_OUT(0));
}

static void as_string_lower(sg_builder *b, const sg_call *call) {
    const as_string_attrs *a = call->attrs;
    call->y[0] = sg_on_host(b, &(sg_host_attrs){SG_HOST_AS_STRING, .as_string = {(int)a->width, *a->fill}},
                            call->x, 1, &call->y_types[0]);
}

typedef struct {
    const char *template, *placeholder;
    int64_t summarize;
} format_attrs;

static const sg_attr format_schema[] = {SG_TEXT(format_attrs, template, "%s"),
                                        SG_TEXT(format_attrs, placeholder, "%s"),
                                        SG_INT(format_attrs, summarize, "3"),
                                        SG_IGNORED(T),
                                        {0}};

static void format_signature(const void *attrs, int given, sg_signature *signature) {
    (void)attrs;
    signature->input_count = given;
}

static void format_infer(sg_infer *in, const void *attrs) {
    const format_attrs *a = attrs;
    int marks = 0;
    for (const char *at = a->template; *a->placeholder && (at = strstr(at, a->placeholder)); marks++)
        at += strlen(a->placeholder);
    if (marks != sg_input_count(in))
        sg_reject(in, "its template has %d placeholders for %d inputs", marks, sg_input_count(in));
    sg_tf_check_summarised(in);
    sg_has_dtype(in, SG_OUT(0), SG_STRING);
    sg_has_shape(in, SG_OUT(0), SG_SCALAR_SHAPE);
}

static void format_lower(sg_builder *b, const sg_call *call) {
    const format_attrs *a = call->attrs;
    sg_host_attrs attrs = sg_tf_summary(SG_HOST_FORMAT, call, a->summarize);
    attrs.summary.pattern = a->template;
    attrs.summary.mark = a->placeholder;
    call->y[0] = sg_on_host(b, &attrs, call->x, call->input_count, &call->y_types[0]);
}

const sg_op sg_tf_strings_ops[] = {
    {"StringToHashBucketFast", NULL, SG_ATTRS(bucket_attrs, bucket_schema), .slots = SG_SLOTS({"input"}),
     .infer = bucket_infer, .lower = bucket_lower, .flags = ON_STRINGS},
    {"AsString", NULL, SG_ATTRS(as_string_attrs, as_string_schema), .slots = SG_SLOTS({"input"}),
     .infer = as_string_infer, .lower = as_string_lower, .flags = ON_STRINGS,
     .differences = "Integers and bool only, and a width of at most 1,024."},
    {"StringFormat", NULL, SG_ATTRS(format_attrs, format_schema), .signature = format_signature,
     .infer = format_infer, .lower = format_lower, .flags = ON_STRINGS,
     .differences = "A tensor without elements is always `[]`. At most 64 inputs."},
    {0},
};
