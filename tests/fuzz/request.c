/* The server's requests: JSON, then binary tensors after a zero byte; compressed if they start as gzip does.
 * The first byte chooses the model and the format. After one of "/#!." comes a path, a header's media types,
 * a request to the repository, or the repository's folders. */
#include "serve/protocol/request.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "serve/http/routes.h"
#include "serve/http/triton.h"
#include "serve/protocol/sagemaker.h"
#include "serve/repository/scan.h"

enum { MOST_BYTES = 1 << 20 };

static bool follow_path(char *path) {
    served_model models[] = {{.given.name = "net"}, {.given.name = "two words"}};
    model_version versions[] = {{1, &models[0]}, {20, &models[1]}};
    model_family second = {"two words", &versions[1]}, first = {"net", &versions[0], .next = &second};
    server s = {{.model_control = true}, EMPTY_CATALOG};
    s.catalog.families = &first;
    reply answer = {0};
    destination to = {0};
    route(&s, "POST", path, &to, &answer);
    free(answer.body.chars);
    return route_is_probe("GET", path) || to.action != ANSWERED;
}

static bool read_media_types(char *text) {
    return (format_of_content(text + 1) != FORMAT_UNKNOWN) |
           (format_to_answer_in(text + 1) != FORMAT_UNKNOWN);
}

static bool ask_repository(char *text) {
    reply refusal = {0};
    bool only_ready,
        read = read_repository_request(&(request_body){{text + 1, strlen(text + 1)}}, &only_ready, &refusal);
    free(refusal.body.chars);
    return read;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* Each line is NAME/VERSION. */
static bool scan_folders(char *text) {
    enum { MOST_LINES = 6 };
    char root[] = "/tmp/symgraph-XXXXXX", *lines = text + 1;
    if (!mkdtemp(root)) abort();
    for (int i = 0; lines && i < MOST_LINES; i++) {
        char *line = strsep(&lines, "\n"), path[PATH_MAX];
        const char *name = strsep(&line, "/"), *version = line ? strsep(&line, "/") : "";
        if (strcmp(name, "..") == 0) continue;
        snprintf(path, sizeof path, "%s/%.255s", root, name);
        mkdir(path, S_IRWXU);
        snprintf(path, sizeof path, "%s/%.255s/%.255s", root, name, version);
        mkdir(path, S_IRWXU);
    }
    sg_arena arena = {0};
    version_folder *first;
    bool found = scan_repository(root, &arena, &first) == 0 && first;
    sg_arena_release(&arena);
    nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return found;
}

static const sg_model *model_that_takes_images(void) {
    static const char graph[] = "{\"nodes\": [{\"op\": \"null\", \"name\": \"a\", \"inputs\": []}], "
                                "\"heads\": [[0, 0, 0]]}";
    static sg_model *model;
    sg_load_options options = {
        sizeof options, .facts = &(sg_fact){"a", SG_FLOAT32, 4, (int64_t[]){1, 3, 2, 2}}, .fact_count = 1,
        .images = &(sg_image_options){sizeof(sg_image_options), .shorter_side = 3, .crop = {2, 2}}};
    if (!model && sg_model_load_memory(graph, strlen(graph), NULL, 0, &options, &model)) abort();
    return model;
}

/* The inputs go back as the outputs. */
static bool answer(const signature *model, infer_request *request) {
    if (request->images && !model->inputs.model) return false;
    if (!accepted(request_read_images(model, MOST_BYTES, request))) return false;
    reply out = {0};
    for (size_t i = 0; i < request->input_count; i++) read_tensor(request->inputs[i]);
    reply_results(&out, &(serve_model){"net", model_that_takes_images()}, &model->outputs, request,
                  (const sg_tensor *const *)request->inputs, MOST_BYTES);
    free(out.body.chars);
    return true;
}

static bool read_body(const uint8_t *data, size_t size) {
    static const sg_dtype dtypes[] = {SG_FLOAT32, SG_INT64, SG_STRING,  SG_FLOAT16,
                                      SG_BOOL,    SG_UINT8, SG_FLOAT64, SG_UINT64};
    sg_dtype dtype = dtypes[data[0] % 8];
    size_t count = 1 + data[0] / 8 % 2;
    json_shape any = {SG_UNKNOWN};
    port inputs[] = {
        {"a", dtype, data[0] / 16 % 2 ? any : (json_shape){3, {SG_UNKNOWN, SG_UNKNOWN, 2}}, any, any},
        {"b", SG_FLOAT32, any, {2, {1, 2}}, {2, {SG_UNKNOWN, 2}}}};
    port outputs[] = {{"y", dtype, any, any, any}, {"z", SG_FLOAT32, any, any, any}};
    signature model = {{inputs, count, (char *[]){"a", "b"},
                        dtype == SG_FLOAT32 ? model_that_takes_images() : NULL, SG_LIST_INPUTS},
                       {outputs, count}};

    const uint8_t *start = data + 1, *end = data + size, *zero = memchr(start, 0, size - 1);
    request_body body = {.json_size = ALL_JSON, .compressed = size > 1 && *start == 0x1f};
    if (data[0] >= 0x80) {
        body.format = FORMAT_LISTS + data[0] / 32 % 4;
        body.answer = FORMAT_LISTS + size % 3;
    }
    if (body.format == FORMAT_PROTOCOL && zero && !body.compressed) {
        body.json_size = (size_t)(zero - start);
        sg_text_append(&body.data, start, body.json_size);
        start = zero + 1;
    }
    sg_text_append(&body.data, start, (size_t)(end - start));
    infer_request request = {0};
    reply refusal = {0};
    bool answered = body_parse(&body, MOST_BYTES, &model, &request, &refusal) && answer(&model, &request);
    request_release(&request);
    free(refusal.body.chars);
    return answered;
}

bool fuzz_target(const uint8_t *data, size_t size) {
    static bool (*const readers[UINT8_MAX + 1])(char *text) = {
        ['/'] = follow_path, ['#'] = read_media_types, ['!'] = ask_repository, ['.'] = scan_folders};
    if (size == 0) return false;
    if (!readers[*data]) return read_body(data, size);
    char *text = strndup((const char *)data, size);
    bool taken = readers[*data](text);
    free(text);
    return taken;
}
