/* What `--device cuda` says on a machine that cannot run it. */
#include <dlfcn.h>
#include <stdlib.h>

#include "codegen/backend.h"
#include "support/testing.h"

START_TEST(the_message_names_what_is_missing) {
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    const char *reason = !SG_BUILT_WITH_CUDA ? "built without CUDA"
                         : dlopen("libcuda.so.1", RTLD_LAZY)
                             ? "the NVIDIA driver"
                             : "the NVIDIA driver is not installed (libcuda.so.1";
    sg_device *device = NULL;
    ASSERT_FAILS(sg_cuda_backend.open(0, &device), SG_ERR_DEVICE, reason);
    ck_assert_ptr_null(device);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_message_names_what_is_missing);
}
