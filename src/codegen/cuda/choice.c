#include "codegen/cuda/choice.h"

#include <stdlib.h>
#include <string.h>

#include "codegen/cuda/jit/cache.h"
#include "codegen/cuda/stored.h"

bool sg_cuda_has_choice(const sg_step *step, const sg_cuda_candidates *candidates) {
    return candidates->count > 0 || step->node->prim == SG_PRIM_CONV || step->node->prim == SG_PRIM_MATMUL;
}

static sg_hash step_key(const sg_cuda_chooser *chooser, const sg_cuda_kernel *general) {
    sg_hash key = sg_hash_string((sg_hash){0}, "winner " SG_VERSION);
    key = sg_hash_int(sg_hash_int(key, chooser->target.arch), chooser->target.precision);
    for (size_t i = 0; i < general->launch_count; i++)
        key = sg_hash_string(key, sg_text_chars(&general->launches[i].source));
    return key;
}

sg_hash sg_cuda_winner_key(const sg_cuda_chooser *chooser, const sg_cuda_kernel *general) {
    return sg_hash_string(step_key(chooser, general), chooser->device->name);
}

/* Leaves `winner`, which is zeroed, empty if there is none. */
static sg_error *recall_winner(const sg_cuda_chooser *chooser, const sg_cuda_kernel *general, char *winner) {
    const sg_store *store = sg_weights_store(chooser->options->weights);
    sg_hash key = step_key(chooser, general);
    size_t length = 0;
    void *cached =
        chooser->follows_file ? NULL : sg_cuda_cache_load(sg_cuda_winner_key(chooser, general), &length);
    const void *found = chooser->follows_file ? sg_cuda_recall_winner(store, key, &length) : cached;
    if (found && length < sizeof general->implementation) memcpy(winner, found, length);
    free(cached);
    return sg_cuda_keep_winner(store, key, winner);
}

sg_error *sg_cuda_library_action(const sg_cuda_chooser *chooser, const sg_step *step,
                                 const sg_cuda_library *library, int choice, sg_cuda_action *action) {
    *action = (sg_cuda_action){.step = step, .library = library};
    if (sg_cuda_is_chain(&(sg_cuda_job){&chooser->target, chooser->ir, step})) {
        *action = (sg_cuda_action){0};
        return NULL;
    }
    sg_error *error =
        library->prepare(&chooser->target, step, choice, &action->kernel, &action->library_call);
    if (error || !action->library_call) sg_cuda_action_release(action);
    return error;
}

/* A library that has gone or changed since it won is no error: the step falls back on a generated kernel. */
static bool find_in_libraries(const sg_cuda_chooser *chooser, const sg_step *step, const char *winner,
                              sg_cuda_action *action) {
    for (const sg_cuda_library *const *library = chooser->libraries; *library; library++) {
        if (strncmp(winner, (*library)->name, strlen((*library)->name)) != 0) continue;
        for (int choice = 0; choice < SG_CUDA_LIBRARY_CHOICES; choice++) {
            sg_cuda_action found;
            sg_error_free(sg_cuda_library_action(chooser, step, *library, choice, &found));
            if (!found.library_call) break;
            bool wins = strcmp(found.kernel.implementation, winner) == 0;
            sg_cuda_action_release(wins ? action : &found);
            if (!wins) continue;
            *action = found;
            return true;
        }
    }
    return false;
}

/* A compiled file must run with the driver alone, so its steps get generated kernels. */
static bool libraries_go_first(const sg_cuda_chooser *chooser) {
    const sg_store *store = sg_weights_store(chooser->options->weights);
    return !sg_cuda_architecture_of(chooser->target.arch)->calibrated && !chooser->follows_file &&
           !(store && store->is_being_written);
}

static bool take_best_guess(const sg_cuda_chooser *chooser, const sg_step *step, sg_cuda_action *action) {
    for (const sg_cuda_library *const *library = chooser->libraries; *library; library++) {
        sg_cuda_action found;
        sg_error_free(sg_cuda_library_action(chooser, step, *library, 0, &found));
        if (!found.library_call) continue;
        sg_cuda_action_release(action);
        *action = found;
        return true;
    }
    return false;
}

static const sg_cuda_candidate *pick(const sg_cuda_candidates *candidates, const char *winner) {
    const sg_cuda_candidate *end = candidates->at + candidates->count;
    for (const sg_cuda_candidate *candidate = candidates->at; candidate < end; candidate++)
        if (strcmp(candidate->name, winner) == 0) return candidate;
    return candidates->count ? candidates->at : NULL;
}

sg_error *sg_cuda_choose(const sg_cuda_chooser *chooser, const sg_step *step, sg_cuda_action *action) {
    sg_cuda_job job = {&chooser->target, chooser->ir, step};
    sg_cuda_candidates candidates;
    sg_cuda_list_candidates(&job, &candidates);
    action->step = step;
    SG_TRY(sg_cuda_baseline_kernel(&job, &candidates, &action->kernel));
    if (!sg_cuda_has_choice(step, &candidates)) return NULL;

    char winner[sizeof action->kernel.implementation] = "";
    SG_TRY(recall_winner(chooser, &action->kernel, winner));
    if (strcmp(winner, action->kernel.implementation) == 0) return NULL;
    bool in_library = *winner ? find_in_libraries(chooser, step, winner, action)
                              : libraries_go_first(chooser) && take_best_guess(chooser, step, action);
    const sg_cuda_candidate *chosen = in_library ? NULL : pick(&candidates, winner);
    if (!chosen) return NULL;
    sg_cuda_kernel_release(&action->kernel);
    return sg_cuda_generate(&job, chosen, &action->kernel);
}
