#include "cli/job.h"
#include "formats/json/writer.h"

static void print_report(const arguments *args, const sg_save_report *report) {
    if (!args->json) {
        print_text(stdout, args->compiled_path, 0);
        printf(": %.1f MB, of which %.1f MB are target parts; %zu steps, %.1f MB of working memory\n",
               (double)report->file_bytes / 1e6, (double)report->target_bytes / 1e6, report->step_count,
               (double)report->arena_bytes / 1e6);
        return;
    }
    json_writer json = {stdout};
    json_open(&json, NULL, '{');
    json_string(&json, "file", args->compiled_path);
    json_integer(&json, "steps", (int64_t)report->step_count);
    json_integer(&json, "arena_bytes", (int64_t)report->arena_bytes);
    json_integer(&json, "file_bytes", (int64_t)report->file_bytes);
    json_integer(&json, "target_bytes", (int64_t)report->target_bytes);
    json_close(&json, '}');
}

static bool compile(const job *j) {
    const arguments *args = j->args;
    sg_session_options target = session_options_of(args);
    if (!args->device_given) target.device = NULL;
    sg_save_options options = {.size = sizeof options,
                               .target = &target,
                               .arch = args->arch,
                               .emit_folder = args->emit,
                               .portable_only = args->portable};
    sg_save_report report = {.size = sizeof report};
    if (!check(sg_model_save(j->model, args->compiled_path, &options, &report))) return false;
    sg_error *incomplete = args->portable ? NULL : sg_inference_check_complete(j->inference);
    if (incomplete) note("only the portable part was written: %s", sg_error_message(incomplete));
    sg_error_free(incomplete);
    print_report(args, &report);
    return true;
}

bool command_compile(const arguments *args) {
    job j;
    bool ok = open_job(&j, args, true) && compile(&j);
    close_job(&j);
    return ok;
}
