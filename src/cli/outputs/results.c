#include "cli/outputs/results.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "rows/names.h"

enum { VALUES_SHOWN = 10 };

results begin_results(const sg_model *model) {
    size_t count = sg_model_count(model, SG_LIST_OUTPUTS);
    results r = {model,
                 count,
                 allocate(count, sizeof *r.tensors),
                 or_exit(distinct_names(model, SG_LIST_OUTPUTS)),
                 allocate(count, sizeof *r.origins),
                 allocate(count, sizeof *r.deviations)};
    for (size_t i = 0; i < count; i++) r.origins[i] = (result_origin){i, SG_UNKNOWN};
    return r;
}

enum { MOST_ROW_LISTS = 2 };

static void add_result(results *r, char *name, const sg_tensor *tensor, result_origin origin) {
    r->names[r->count] = name;
    r->tensors[r->count] = tensor;
    r->origins[r->count++] = origin;
}

void take_spools(results *r, const spool *spools) {
    results before = *r;
    size_t room = MOST_ROW_LISTS;
    for (size_t o = 0; o < before.count; o++) room += spools[o].whole ? 1 : (size_t)spools[o].rows;
    r->count = 0;
    r->tensors = allocate(room, sizeof *r->tensors);
    r->names = allocate(room + 1, sizeof *r->names);
    r->origins = allocate(room, sizeof *r->origins);
    r->deviations = allocate(room, sizeof *r->deviations);
    for (size_t o = 0; o < before.count; o++) {
        if (spools[o].whole)
            add_result(r, format_text("%s", before.names[o]), spools[o].whole, before.origins[o]);
        for (int64_t place = 0; spools[o].parts && place < spools[o].rows; place++)
            add_result(r, format_text("%s/%" PRId64, before.names[o], r->rows[place]), spools[o].parts[place],
                       (result_origin){o, place});
    }
    release_results(&before);
}

void add_row_list(results *r, const char *name, const sg_tensor *list) {
    add_result(r, format_text("%s", name), list, (result_origin){SIZE_MAX, SG_UNKNOWN});
}

/* A result of one row has no axis that runs over the files. */
static ranking_style style_of(const results *r, size_t i) {
    ranking_style style = r->ranking;
    if (r->origins[i].place != SG_UNKNOWN) style.file_count = 0;
    return style;
}

void release_results(results *r) {
    free_names(r->names);
    free(r->tensors);
    free(r->origins);
    free(r->deviations);
}

element_text describe_element(const sg_tensor *tensor, int64_t index) {
    element_text text = {""};
    sg_dtype dtype = sg_tensor_dtype(tensor);
    double value = sg_tensor_get(tensor, index);
    if (dtype == SG_UINT64)
        number_format_integer(((const uint64_t *)sg_tensor_data(tensor))[index], false, text.chars);
    else if (!sg_dtype_is_float(dtype))
        snprintf(text.chars, sizeof text.chars, "%" PRId64,
                 dtype == SG_INT64 ? ((const int64_t *)sg_tensor_data(tensor))[index] : (int64_t)value);
    else if (!isfinite(value))
        snprintf(text.chars, sizeof text.chars, "%g", printable(value));
    else if (dtype == SG_FLOAT64)
        text.chars[number_format_double(value, text.chars)] = '\0';
    else
        text.chars[number_format_float((float)value, text.chars)] = '\0';
    return text;
}

void write_results_json(const results *r) {
    json_writer json = {stdout};
    json_open(&json, NULL, '{');
    json_open(&json, "outputs", '[');
    for (size_t i = 0; i < r->count && r->origins[i].output != SIZE_MAX; i++) {
        result_origin origin = r->origins[i];
        sg_fact fact = fact_of(sg_model_name(r->model, SG_LIST_OUTPUTS, origin.output), r->tensors[i]);
        ranking_style style = style_of(r, i);
        json_open(&json, NULL, '{');
        json_fact(&json, &fact);
        if (origin.place != SG_UNKNOWN) json_integer(&json, "row", r->rows[origin.place]);
        if (origin.place != SG_UNKNOWN && r->ranking.file_count)
            json_string(&json, "file", r->ranking.files[origin.place]);
        if (r->deviations[i].compared) {
            json_real(&json, "relative_l2", r->deviations[i].relative_l2);
            json_real(&json, "largest_absolute_error", r->deviations[i].absolute);
            json_real(&json, "largest_relative_error", r->deviations[i].relative);
        }
        if (is_ranked(&style, r->tensors[i])) show_ranking(r->tensors[i], &style, &json);
        json_elements(&json, "data", r->tensors[i]);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    if (r->ranking.file_count) json_open(&json, "files", '[');
    for (size_t i = 0; i < r->ranking.file_count; i++) json_string(&json, NULL, r->ranking.files[i]);
    if (r->ranking.file_count) json_close(&json, ']');
    if (r->skipped) {
        json_open(&json, "skipped", '[');
        for (size_t i = 0; i < r->skipped->count; i++) json_integer(&json, NULL, r->skipped->at[i]);
        json_close(&json, ']');
    }
    json_close(&json, '}');
}

static void print_values(const sg_tensor *tensor, int64_t first, int64_t count) {
    for (int64_t at = first; at < first + count && at < first + VALUES_SHOWN; at++) {
        size_t length = 0;
        if (sg_tensor_dtype(tensor) == SG_STRING) {
            const char *bytes = sg_tensor_string(tensor, at, &length);
            fputs("  \"", stdout);
            print_bytes(stdout, bytes, length);
            putchar('"');
        } else if (sg_dtype_is_float(sg_tensor_dtype(tensor))) {
            printf("  %.6g", printable(sg_tensor_get(tensor, at)));
        } else {
            printf("  %s", describe_element(tensor, at).chars);
        }
    }
    if (count) puts(count > VALUES_SHOWN ? "  ..." : "");
}

static void print_output(const sg_tensor *tensor, const ranking_style *style) {
    int64_t count = sg_tensor_count(tensor), files = (int64_t)style->file_count;
    if (is_ranked(style, tensor)) {
        show_ranking(tensor, style, NULL);
    } else if (files > 1 && count) {
        for (int64_t i = 0; i < files; i++) {
            putchar(' ');
            print_text(stdout, style->files[i], 0);
            putchar(':');
            print_values(tensor, i * (count / files), count / files);
        }
    } else {
        print_values(tensor, 0, count);
    }
}

void print_results(const results *r) {
    for (size_t i = 0; i < r->count && r->origins[i].output != SIZE_MAX; i++) {
        const sg_tensor *tensor = r->tensors[i];
        result_origin origin = r->origins[i];
        ranking_style style = style_of(r, i);
        print_text(stdout, sg_model_name(r->model, SG_LIST_OUTPUTS, origin.output), 0);
        if (origin.place != SG_UNKNOWN && r->ranking.file_count) {
            fputs(" of ", stdout);
            print_text(stdout, r->ranking.files[origin.place], 0);
        } else if (origin.place != SG_UNKNOWN) {
            printf(" of row %" PRId64, r->rows[origin.place]);
        }
        printf(": %s %s\n", sg_dtype_name(sg_tensor_dtype(tensor)),
               describe_shape(sg_tensor_rank(tensor), sg_tensor_dims(tensor)).chars);
        print_output(tensor, &style);
    }
}
