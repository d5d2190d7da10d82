#include "graph/attr_parse.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"

/* Part of a zero-terminated string, so strtod and strtoll may read past its end. */
typedef struct span {
    const char *begin, *end;
} span;

static int length_of(span text) {
    return (int)sg_min(text.end - text.begin, INT32_MAX);
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static span trimmed(const char *begin, const char *end) {
    while (begin < end && is_space(*begin)) begin++;
    while (begin < end && is_space(end[-1])) end--;
    return (span){begin, end};
}

/* Ignores case; `word` is lower-case letters. */
static bool spells(span text, const char *word) {
    for (; text.begin < text.end; text.begin++, word++)
        if ((*text.begin | ' ') != *word) return false;
    return !*word;
}

static bool is_none(span text) {
    return spells(text, "none") || spells(text, "null");
}

static bool allows_none(const sg_attr *row) {
    return row->optional || (row->fallback && strcmp(row->fallback, "None") == 0);
}

static sg_error *expected(const char *what, span text) {
    return sg_fail(SG_ERR_INVALID, "'%.*s' is not %s", (int)sg_min(length_of(text), 80), text.begin, what);
}

static bool scan_real(span text, double *value) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    char *end;
    *value = strtod_l(text.begin, &end, plain);
    freelocale(plain);
    if (end == text.begin) return false;
    return end == text.end || (end + 1 == text.end && (*end == 'f' || *end == 'L'));
}

/* Python 2 writes 8L, and R writes 1e+05. */
static bool scan_integer(span text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text.begin, &end, 10);
    if (end == text.begin || errno || *value == SG_NONE) return false;
    if (end == text.end || (end + 1 == text.end && *end == 'L')) return true;
    double real;
    if (!scan_real(text, &real) || real != floor(real) || fabs(real) > 0x1p53) return false;
    *value = (int64_t)real;
    return true;
}

static bool scan_flag(span text, bool *value) {
    int digit = length_of(text) == 1 ? *text.begin - '0' : -1;
    *value = digit == 1 || spells(text, "true");
    return *value || digit == 0 || spells(text, "false");
}

sg_error *sg_attr_check_bounds(const sg_attr *row, int64_t value) {
    if (row->has_min && value < row->min)
        return sg_fail(SG_ERR_INVALID, "%" PRId64 " is below the minimum of %" PRId64, value, row->min);
    if (row->has_max && value > row->max)
        return sg_fail(SG_ERR_INVALID, "%" PRId64 " is above the maximum of %" PRId64, value, row->max);
    return NULL;
}

static sg_error *parse_integer(const sg_attr *row, span text, int64_t *value) {
    bool flag;
    if (!scan_integer(text, value)) {
        *value = SG_NONE;
        if (allows_none(row) && is_none(text)) return NULL;
        if (!allows_none(row) || !scan_flag(text, &flag)) return expected("an integer", text);
        *value = flag;
    }
    return sg_attr_check_bounds(row, *value);
}

static sg_error *parse_real(const sg_attr *row, span text, double *value) {
    bool flag;
    if (scan_real(text, value)) return NULL;
    if (allows_none(row) && is_none(text))
        *value = NAN;
    else if (scan_flag(text, &flag)) /* a Python bool that was used as a scalar operand */
        *value = flag;
    else
        return expected("a number", text);
    return NULL;
}

static bool scan_choice(const sg_attr *row, span text, int *position) {
    const char *choice = row->choices;
    for (*position = 0; *choice; ++*position) {
        size_t length = strcspn(choice, "|");
        if (length == (size_t)length_of(text) && memcmp(choice, text.begin, length) == 0) return true;
        choice += length + (choice[length] == '|');
    }
    *position = -1;
    return false;
}

bool sg_attr_choose(const sg_attr *row, const char *text, int *position) {
    return scan_choice(row, (span){text, strchr(text, '\0')}, position);
}

static sg_error *parse_choice(const sg_attr *row, span text, int *position) {
    if (scan_choice(row, text, position) || (allows_none(row) && is_none(text))) return NULL;
    return sg_fail(SG_ERR_INVALID, "'%.80s' is not one of %s", text.begin, row->choices);
}

static sg_error *parse_dtype(span text, sg_dtype *dtype) {
    *dtype = SG_DTYPE_UNKNOWN;
    if (is_none(text)) return NULL;
    char name[16] = {0};
    if ((size_t)length_of(text) < sizeof name) memcpy(name, text.begin, (size_t)length_of(text));
    *dtype = sg_dtype_from_name(name);
    return sg_dtype_is_numeric(*dtype) ? NULL : expected("a dtype", text);
}

/* Strips a list's brackets and trailing comma, and counts its items. A bare value is a list of one. */
static sg_error *open_list(span *text, int *count) {
    span whole = *text;
    *count = 1;
    if (!length_of(whole)) return expected("a list", whole);
    if (*whole.begin != '(' && *whole.begin != '[') return NULL;
    if (whole.end[-1] != ')' && whole.end[-1] != ']') return expected("a list", whole);
    *text = trimmed(whole.begin + 1, whole.end - 1);
    if (!length_of(*text)) *count = 0;
    if (*count && text->end[-1] == ',') text->end--;
    for (int i = 0; i < length_of(*text); i++) *count += text->begin[i] == ',';
    return NULL;
}

static span take_item(span *rest, bool last) {
    const char *begin = rest->begin;
    const char *comma = last ? NULL : memchr(begin, ',', (size_t)length_of(*rest));
    rest->begin = comma ? comma + 1 : rest->end;
    return trimmed(begin, comma ? comma : rest->end);
}

static sg_error *blank_inner_brackets(span *text, sg_arena *arena) {
    int length = length_of(*text);
    char *copy = sg_arena_string(arena, text->begin);
    if (!copy) return sg_out_of_memory();
    for (int i = 1; i < length - 1; i++)
        if (strchr("()[]", copy[i])) copy[i] = ' ';
    *text = (span){copy, copy + length};
    return NULL;
}

static sg_error *parse_list(const sg_attr *row, span text, sg_arena *arena, void *field) {
    bool integers = row->kind == SG_ATTR_INTS;
    /* None for a list that cannot be None means "not given". */
    if (is_none(text) && !allows_none(row) && row->fallback)
        text = trimmed(row->fallback, strchr(row->fallback, '\0'));
    if (row->nested) SG_TRY(blank_inner_brackets(&text, arena));
    int count = SG_UNKNOWN;
    if (!is_none(text) || !allows_none(row)) SG_TRY(open_list(&text, &count));
    void *items =
        sg_arena_alloc(arena, (size_t)sg_max(count, 0), integers ? sizeof(int64_t) : sizeof(double));
    if (!items) return sg_out_of_memory();
    for (int i = 0; i < count; i++) {
        span item = take_item(&text, i == count - 1);
        SG_TRY(integers ? parse_integer(row, item, (int64_t *)items + i)
                        : parse_real(row, item, (double *)items + i));
    }
    if (integers)
        *(sg_ints *)field = (sg_ints){count, items};
    else
        *(sg_reals *)field = (sg_reals){count, items};
    return NULL;
}

static sg_error *parse_shape(span text, bool numpy_shapes, sg_shape *shape) {
    static const sg_attr dimension = {.optional = true, SG_AT_LEAST(SG_UNKNOWN)};
    int64_t dims[SG_MAX_RANK];
    int rank = SG_UNKNOWN;
    if (!is_none(text)) SG_TRY(open_list(&text, &rank));
    for (int i = 0; i < rank && i < SG_MAX_RANK; i++) {
        SG_TRY(parse_integer(&dimension, take_item(&text, i == rank - 1), &dims[i]));
        if (dims[i] == SG_NONE || (dims[i] == 0 && !numpy_shapes)) dims[i] = SG_UNKNOWN;
    }
    return sg_shape_from_dims(rank == 0 && !numpy_shapes ? SG_UNKNOWN : rank, dims, shape);
}

static sg_error *parse_value(const sg_attr *row, const char *text, bool numpy_shapes, sg_arena *arena,
                             void *field) {
    span value = trimmed(text, strchr(text, '\0'));
    switch (row->kind) {
    case SG_ATTR_BOOL: return scan_flag(value, field) ? NULL : expected("True or False", value);
    case SG_ATTR_INT: return parse_integer(row, value, field);
    case SG_ATTR_REAL: return parse_real(row, value, field);
    case SG_ATTR_ENUM: return parse_choice(row, value, field);
    case SG_ATTR_DTYPE: return parse_dtype(value, field);
    case SG_ATTR_INTS:
    case SG_ATTR_REALS: return parse_list(row, value, arena, field);
    case SG_ATTR_SHAPE: return parse_shape(value, numpy_shapes, field);
    case SG_ATTR_STRING: *(const char **)field = text; break;
    case SG_ATTR_TENSOR: return is_none(value) ? NULL : expected("a tensor", value);
    case SG_ATTR_ENUMS:
    case SG_ATTR_IGNORED: break;
    }
    return NULL;
}

sg_error *sg_attr_parse(const sg_attr *row, const char *text, bool numpy_shapes, sg_arena *arena,
                        void *field) {
    return sg_error_context(parse_value(row, text, numpy_shapes, arena, field), "attribute '%s'", row->name);
}

const sg_attr *sg_schema_row(const sg_attr *schema, const char *key) {
    for (const sg_attr *row = schema; row && row->name; row++)
        if (strcmp(row->name, key) == 0) return row;
    return NULL;
}

sg_error *sg_attr_default(const sg_attr *row, bool numpy_shapes, sg_arena *arena, void *field) {
    if (!row->fallback) return sg_fail(SG_ERR_INVALID, "the required attribute '%s' is missing", row->name);
    return sg_attr_parse(row, row->fallback, numpy_shapes, arena, field);
}

sg_error *sg_attrs_create(const sg_op *op, sg_arena *arena, char **fields) {
    *fields = sg_arena_alloc(arena, 1, op->attrs_size);
    if (!*fields) return sg_out_of_memory();
    if (op->preset) memcpy(*fields, op->preset, op->attrs_size);
    return NULL;
}
