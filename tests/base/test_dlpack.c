#include "base/dlpack.h"

#include "support/testing.h"

/* The offsets and codes here are those of DLPack 1.x's own header, on a 64-bit machine. */
_Static_assert(offsetof(sg_dlpack_array, device_kind) == 8 && offsetof(sg_dlpack_array, rank) == 16 &&
                   offsetof(sg_dlpack_array, kind) == 20 && offsetof(sg_dlpack_array, dims) == 24 &&
                   sizeof(sg_dlpack_array) == 48,
               "DLTensor");
_Static_assert(offsetof(struct DLManagedTensor, deleter) == 56, "DLManagedTensor");
_Static_assert(offsetof(struct DLManagedTensorVersioned, deleter) == 16 &&
                   offsetof(struct DLManagedTensorVersioned, array) == 32,
               "DLManagedTensorVersioned");

static const struct {
    sg_dtype dtype;
    uint8_t kind, bits;
} dtypes[] = {{SG_FLOAT32, 2, 32}, {SG_FLOAT64, 2, 64}, {SG_FLOAT16, 2, 16}, {SG_BFLOAT16, 4, 16},
              {SG_INT8, 0, 8},     {SG_INT16, 0, 16},   {SG_INT32, 0, 32},   {SG_INT64, 0, 64},
              {SG_UINT8, 1, 8},    {SG_UINT16, 1, 16},  {SG_UINT32, 1, 32},  {SG_UINT64, 1, 64},
              {SG_BOOL, 6, 8}};

static float values[8] = {0, 1, 2, 3, 4, 5, 6, 7};
static int64_t dims[] = {2, 1, 3};
static int deletions;

static void count_deletion(struct DLManagedTensorVersioned *managed) {
    (void)managed;
    deletions++;
}

static struct DLManagedTensorVersioned offer(void) {
    deletions = 0;
    return (struct DLManagedTensorVersioned){
        1, 3, .deleter = count_deletion,
        .array = {values, .device_kind = 1, .rank = 3, .kind = 2, .bits = 32, .lanes = 1, .dims = dims}};
}

START_TEST(every_dtype_goes_out_and_in_without_a_copy) {
    sg_tensor *tensor, *back;
    struct DLManagedTensorVersioned *managed;
    struct DLManagedTensor *legacy;
    ASSERT_OK(sg_tensor_create(dtypes[_i].dtype, 3, (int64_t[]){2, 3, 4}, &tensor));
    void *data = sg_tensor_data(tensor);
    ASSERT_OK(sg_tensor_to_dlpack(tensor, &managed));
    const sg_dlpack_array *array = &managed->array;
    ck_assert(managed->major == 1 && managed->flags == 0 && array->data == data && array->byte_offset == 0);
    ck_assert(array->device_kind == 1 && array->device_number == 0 && array->rank == 3);
    ck_assert(array->kind == dtypes[_i].kind && array->bits == dtypes[_i].bits && array->lanes == 1);
    ck_assert(array->strides[0] == 12 && array->strides[1] == 4 && array->strides[2] == 1);
    ASSERT_OK(sg_tensor_from_dlpack(managed, &back));
    ASSERT_OK(sg_tensor_to_dlpack_legacy(back, &legacy));
    ASSERT_OK(sg_tensor_from_dlpack_legacy(legacy, &back));
    ck_assert_int_eq(sg_tensor_dtype(back), dtypes[_i].dtype);
    ck_assert_int_eq(sg_tensor_dims(back)[2], 4);
    ck_assert_ptr_eq(sg_tensor_data(back), data);
    sg_tensor_free(back);
}

START_TEST(an_offset_and_idle_strides_are_heeded_and_the_deleter_runs_once) {
    struct DLManagedTensorVersioned managed = offer();
    managed.array.byte_offset = 2 * sizeof(float);
    managed.array.strides = (int64_t[]){3, 77, 1};
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_from_dlpack(&managed, &tensor));
    ck_assert_double_eq(sg_tensor_get(tensor, 5), 7);
    ck_assert_int_eq(deletions, 0);
    sg_tensor_free(tensor);
    ck_assert_int_eq(deletions, 1);
}

START_TEST(scalars_and_empty_tensors_need_no_pointers) {
    struct DLManagedTensorVersioned scalar = offer(), empty = offer();
    scalar.array.rank = 0;
    scalar.array.dims = NULL;
    scalar.deleter = NULL;
    empty.array.data = NULL;
    empty.array.dims = (int64_t[]){2, 0, 3};
    empty.array.strides = (int64_t[]){0, 0, 0};
    sg_tensor *one, *none;
    ASSERT_OK(sg_tensor_from_dlpack(&scalar, &one));
    ASSERT_OK(sg_tensor_from_dlpack(&empty, &none));
    ck_assert(sg_tensor_count(one) == 1 && sg_tensor_count(none) == 0);
    sg_tensor_free(one);
    sg_tensor_free(none);
}

START_TEST(the_gpus_number_and_read_only_survive) {
    struct DLManagedTensorVersioned managed = offer(), *again;
    struct DLManagedTensor *legacy;
    managed.array.device_kind = 2;
    managed.array.device_number = 5;
    managed.flags = 1;
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_from_dlpack(&managed, &tensor));
    ck_assert_int_eq(sg_tensor_memory(tensor), SG_MEMORY_CUDA);
    ASSERT_FAILS(sg_tensor_to_dlpack_legacy(tensor, &legacy), SG_ERR_UNSUPPORTED, "read-only");
    ASSERT_OK(sg_tensor_to_dlpack(tensor, &again));
    ck_assert(again->array.device_kind == 2 && again->array.device_number == 5 && again->flags == 1);
    again->deleter(again);
    ck_assert_int_eq(deletions, 1);
}

#define ASSERT_REFUSED(change, code, part) \
    do { \
        struct DLManagedTensorVersioned m = offer(); \
        change; \
        ASSERT_FAILS(sg_tensor_from_dlpack(&m, &tensor), code, part); \
        ck_assert(!tensor && deletions == 0); \
    } while (0)

START_TEST(what_is_refused_stays_with_its_owner) {
    sg_tensor *tensor;
    int64_t transposed[] = {1, 1, 2}, negative[] = {2, -5, 3};
    ASSERT_REFUSED(m.major = 2, SG_ERR_UNSUPPORTED, "DLPack 2.3");
    ASSERT_REFUSED(m.array.strides = transposed, SG_ERR_UNSUPPORTED, "contiguous");
    ASSERT_REFUSED(m.array.kind = 5, SG_ERR_UNSUPPORTED, "type code 5");
    ASSERT_REFUSED(m.array.lanes = 4, SG_ERR_UNSUPPORTED, "4 lanes");
    ASSERT_REFUSED(m.array.device_kind = 10, SG_ERR_UNSUPPORTED, "device type 10");
    ASSERT_REFUSED(m.array.rank = -1, SG_ERR_INVALID, "no shape");
    ASSERT_REFUSED(m.array.dims = negative, SG_ERR_INVALID, "-5");
    ASSERT_REFUSED(m.array.byte_offset = 1, SG_ERR_INVALID, "aligned");
    ASSERT_REFUSED(m.array.data = NULL, SG_ERR_INVALID, "NULL");

    struct DLManagedTensorVersioned *managed;
    ASSERT_OK(sg_tensor_wrap(SG_FLOAT32, 3, dims, values, SG_MEMORY_CUDA, &tensor));
    ASSERT_FAILS(sg_tensor_to_dlpack(tensor, &managed), SG_ERR_UNSUPPORTED, "GPU's number");
    sg_tensor_free(tensor);
    ASSERT_OK(sg_tensor_create(SG_STRING, 3, dims, &tensor));
    ASSERT_FAILS(sg_tensor_to_dlpack(tensor, &managed), SG_ERR_UNSUPPORTED, "no dtype");
    sg_tensor_free(tensor);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_dtype_goes_out_and_in_without_a_copy, 0, SG_COUNT_OF(dtypes));
    tcase_add_test(tests, an_offset_and_idle_strides_are_heeded_and_the_deleter_runs_once);
    tcase_add_test(tests, scalars_and_empty_tensors_need_no_pointers);
    tcase_add_test(tests, the_gpus_number_and_read_only_survive);
    tcase_add_test(tests, what_is_refused_stays_with_its_owner);
}
