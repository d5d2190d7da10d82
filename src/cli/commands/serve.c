#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/job.h"

typedef struct loaded_model {
    arguments args;
    job job;
    char *name;
} loaded_model;

/* The path's last part, without the ending that says what kind of file it is. */
static char *name_from_path(const char *path) {
    static const char *const endings[] = {"-symbol.json", ".json", ".params", ".sgm",
                                          ".tar.gz",      ".tgz",  ".tar",    ".zip"};
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/') end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/') start--;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if (end - start > length && memcmp(path + end - length, endings[i], length) == 0)
            return format_text("%.*s", (int)(end - start - length), path + start);
    }
    return format_text("%.*s", (int)(end - start), path + start);
}

/* Leaves the path in `*word`, which was [NAME=]MODEL. */
static char *take_name(const char **word) {
    const char *text = *word, *equals = text + strcspn(text, "=/");
    if (*equals == '=' && access(text, F_OK) != 0) {
        *word = equals + 1;
        return format_text("%.*s", (int)(equals - text), text);
    }
    char *folder = strspn(text, "./") == strlen(text) ? realpath(text, NULL) : NULL;
    char *name = name_from_path(folder ? folder : text);
    free(folder);
    return name;
}

static bool load_model(const arguments *all, int index, loaded_model *loaded, serve_model *model) {
    arguments *args = &loaded->args;
    select_model(all, index, args);
    loaded->name = take_name(&args->model);
    args->copy_file = !args->map_file; /* so that damage shows at the start */
    bool has_sample = args->inputs.count > 0;
    if (!open_job(&loaded->job, args, true) || (has_sample && !gather_inputs(&loaded->job, true)))
        return false;
    *model = (serve_model){.name = loaded->name,
                           .model = loaded->job.model,
                           .shapes = args->shapes.at,
                           .shape_count = args->shapes.count,
                           .sample = has_sample ? loaded->job.inputs : NULL,
                           .max_batch = args->max_batch,
                           .max_delay_ms = args->max_delay_ms};
    return true;
}

bool command_serve(const arguments *args) {
    loaded_model *loaded = allocate((size_t)args->model_count, sizeof *loaded);
    serve_model *models = allocate((size_t)args->model_count, sizeof *models);
    bool ok = true;
    int count = 0;
    for (; ok && count < args->model_count; count++)
        ok = load_model(args, count, &loaded[count], &models[count]);
    sg_session_options sessions = session_options_of(args);
    ok = ok && serve(&args->serve, &sessions, models, (size_t)count);
    for (int i = 0; i < count; i++) {
        close_job(&loaded[i].job);
        release_arguments(&loaded[i].args);
        free(loaded[i].name);
    }
    free(loaded);
    free(models);
    return ok;
}
