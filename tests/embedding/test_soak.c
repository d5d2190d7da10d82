#include "network.h"

enum { SHAPES = 5000, WARM_UP = 1500, MIB = 1 << 20 };

/* Growth of 1.2 kB a shape would pass the bound. */
START_TEST(resident_memory_is_flat_over_thousands_of_shapes) {
    sg_model *model = load_network(0);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    uint64_t state = 1;
    size_t warm = 0;
    int shapes = SANITIZER_HOLDS_MEMORY ? 300 : SHAPES;
    for (int i = 0; i < shapes; i++) {
        /* The multiplier generates all residues, so no shape comes twice. */
        state = state * 2 % 5003;
        sg_tensor *image =
            make_image(1 + (int64_t)state / 2500, 1 + (int64_t)state / 50 % 50, 1 + (int64_t)state % 50);
        sg_tensor *scores = classify(session, image);
        ck_assert_ptr_nonnull(scores);
        sg_tensor_free(scores);
        sg_tensor_free(image);
        if (i == WARM_UP) warm = process_bytes("VmHWM");
    }
    size_t last = process_bytes("VmRSS");
    ck_assert_msg(SANITIZER_HOLDS_MEMORY || last < warm + (size_t)4 * MIB, "it grew from %zu to %zu bytes",
                  warm, last);
    sg_session_free(session);
    sg_model_free(model);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, resident_memory_is_flat_over_thousands_of_shapes);
}
