/* Slicing and indexing beyond 2^32 elements. The input is 5 GB of untouched pages with a few marks, so
 * reading it costs no memory on the host. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "one_node.h"

#define ROWS INT64_C(100000000)
#define COLUMNS INT64_C(50)
#define COUNT (ROWS * COLUMNS)

static const int64_t marks[] = {(INT64_C(1) << 31) + 5, (INT64_C(1) << 32) + 6, INT64_C(4999950001),
                                COUNT - 1};
static uint8_t *bytes;

static int value_at(int64_t position) {
    for (size_t i = 0; i < SG_COUNT_OF(marks); i++)
        if (marks[i] == position) return 1 + (int)i;
    return 0;
}

static void map_input(void) {
    bytes = mmap(NULL, COUNT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) return;
    madvise(bytes, COUNT, MADV_HUGEPAGE); /* fewer page faults, where the kernel agrees */
    for (size_t i = 0; i < SG_COUNT_OF(marks); i++) bytes[marks[i]] = value_at(marks[i]);
}

static void unmap_input(void) {
    if (bytes != MAP_FAILED) munmap(bytes, COUNT);
}

/* The number after `label` in a file of the kernel's, or infinity. */
static double kernel_figure(const char *path, const char *label) {
    FILE *file = fopen(path, "r");
    double figure = __builtin_inf();
    for (char line[128], *end; file && fgets(line, sizeof line, file);) {
        if (strncmp(line, label, strlen(label)) != 0) continue;
        double number = strtod(line + strlen(label), &end);
        if (end > line + strlen(label)) figure = number;
    }
    if (file) fclose(file);
    return figure;
}

static bool has_memory(double needed, const char *test) {
    bool enough = bytes != MAP_FAILED && kernel_figure("/proc/meminfo", "MemAvailable:") * 1024 > needed &&
                  kernel_figure("/sys/fs/cgroup/memory.max", "") > needed;
    if (!enough) printf("Skipping %s: it needs %.0f GB of free memory.\n", test, needed / 1e9);
    return enough;
}

static sg_tensor *input_as(sg_shape shape) {
    sg_tensor *tensor = NULL;
    ASSERT_OK(sg_tensor_wrap(SG_UINT8, shape.rank, shape.dim, bytes, SG_MEMORY_HOST, &tensor));
    return tensor;
}

/* An operator that reads a grid of positions: element (i, j) of its result is first + i * down + j * across.
 */
typedef struct {
    const char *op, *attrs;
    sg_shape input, index_shape;
    double index[4];
    int64_t rows, columns, first, down, across;
} reading;

#define FLAT \
    { \
        1, { \
            COUNT \
        } \
    }
#define TABLE \
    { \
        2, { \
            ROWS, COLUMNS \
        } \
    }
#define HALVES \
    { \
        2, { \
            2, COUNT / 2 \
        } \
    }

static const reading readings[] = {
    {"slice",
     "'begin':'(99999000, 1)','end':'(100000000, 50)'",
     TABLE,
     {0},
     {0},
     1000,
     49,
     4999950001,
     50,
     1},
    {"slice", "'begin':'(4294967300,)','end':'(4294967310,)'", FLAT, {0}, {0}, 1, 10, 4294967300, 0, 1},
    {"slice",
     "'begin':'(-1,)','end':'(None,)','step':'(-2852516346,)'",
     FLAT,
     {0},
     {0},
     1,
     2,
     COUNT - 1,
     0,
     -2852516346},
    {"slice_axis",
     "'axis':'1','begin':'-3','end':'None'",
     HALVES,
     {0},
     {0},
     2,
     3,
     COUNT / 2 - 3,
     COUNT / 2,
     1},
    {"take", "", FLAT, {1, {2}}, {4294967302, 9e9}, 1, 2, 4294967302, 0, COUNT - 1 - 4294967302},
    {"take", "'mode':'wrap'", TABLE, {1, {2}}, {-1000, -1}, 2, 50, 4999950000, 999 * 50, 1},
    {"pick", "", HALVES, {1, {2}}, {2147483653, 1794967302}, 1, 2, 2147483653, 0, 4294967302 - 2147483653},
    {"gather_nd", "", TABLE, {2, {2, 2}}, {99999000, -1, 1, 49}, 1, 2, 4999950001, 0, COUNT - 1 - 4999950001},
};

START_TEST(reading_far_positions) {
    const reading *r = &readings[_i % SG_COUNT_OF(readings)];
    if (!has_memory(1e8, r->op)) return;
    sg_tensor *input = input_as(r->input), *index = tensor_of(SG_INT64, r->index_shape, r->index);
    sg_session_options options = {.device = device_name(_i / (int)SG_COUNT_OF(readings))};
    one_node node = open_node(r->op, r->attrs, r->index_shape.rank ? 2 : 1, 1, options);
    const sg_tensor *result = run_node(&node, input, index);
    ck_assert_int_eq(sg_tensor_count(result), r->rows * r->columns);
    int wrong = 0, marks_seen = 0;
    for (int64_t i = 0; i < r->rows * r->columns; i++) {
        int expected = value_at(r->first + i / r->columns * r->down + i % r->columns * r->across);
        wrong += sg_tensor_get(result, i) != expected;
        marks_seen += expected != 0;
    }
    ck_assert_int_gt(marks_seen, 0);
    ck_assert_int_eq(wrong, 0);
    close_node(&node);
    sg_tensor_free(index);
    sg_tensor_free(input);
}
END_TEST

/* The reference interpreter would take minutes. */
START_TEST(writing_the_last_of_2_to_the_32) {
    const int64_t half = INT64_C(1) << 31;
    if (strcmp(device_name(_i), "reference") == 0 || !has_memory(6e9, "_slice_assign_scalar")) return;
    sg_tensor *input = input_as(SG_SHAPE(2, half));
    one_node node =
        open_node("_slice_assign_scalar", "'scalar':'9','begin':'(1, 2147483647)','end':'(2, 2147483648)'", 1,
                  1, (sg_session_options){.device = device_name(_i)});
    const sg_tensor *result = run_node(&node, input, NULL);
    ck_assert_int_eq(sg_tensor_count(result), 2 * half);
    const uint8_t *written = sg_tensor_data(result);
    ck_assert_int_eq(written[2 * half - 1], 9);
    ck_assert_int_eq(memcmp(written, bytes, 2 * half - 1), 0);
    close_node(&node);
    sg_tensor_free(input);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, map_input, unmap_input);
    tcase_add_loop_test(tests, reading_far_positions, 0, device_count() * (int)SG_COUNT_OF(readings));
    tcase_add_loop_test(tests, writing_the_last_of_2_to_the_32, 0, device_count());
}
