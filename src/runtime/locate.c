#include "runtime/locate.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char symbol_suffix[] = "-symbol.json", json_suffix[] = ".json", params_suffix[] = ".params";

static sg_error *cannot_open(const char *path, int cause) {
    char reason[128];
    return sg_fail(SG_ERR_IO, "cannot open %s: %s", path, strerror_r(cause, reason, sizeof reason));
}

/* Counts the visible files whose names end so, and lists their paths. */
static int list_files(DIR *folder, const char *path, const char *suffix, sg_text *paths) {
    int count = 0;
    const char *separator = sg_ends_with(path, "/") ? "" : "/";
    rewinddir(folder);
    for (const struct dirent *file; (file = readdir(folder));)
        if (file->d_name[0] != '.' && sg_ends_with(file->d_name, suffix))
            sg_text_add(paths, "%s%s%s%s", count++ ? ", " : "", path, separator, file->d_name);
    return count;
}

static sg_error *find_in_folder(const char *path, sg_text *graph) {
    DIR *folder = opendir(path);
    if (!folder) return cannot_open(path, errno);
    int count = list_files(folder, path, "symbol.json", graph);
    if (count == 0) count = list_files(folder, path, json_suffix, graph);
    closedir(folder);
    if (count == 0) return sg_fail(SG_ERR_IO, "the folder %s holds no graph (*%s)", path, symbol_suffix);
    if (count > 1)
        return sg_fail(SG_ERR_INVALID, "the folder %s holds several graphs; name one of %s", path,
                       sg_text_chars(graph));
    return sg_text_error(graph);
}

sg_error *sg_locate_graph(const char *path, sg_model_files *files) {
    struct stat status;
    int missing = stat(path, &status) == 0 ? 0 : errno;
    if (!missing && !S_ISDIR(status.st_mode)) {
        sg_text_add(&files->graph, "%s", path);
        return sg_text_error(&files->graph);
    }
    /* A prefix may also be the name of a folder beside the graph. */
    sg_text_add(&files->graph, "%s%s", path, symbol_suffix);
    SG_TRY(sg_text_error(&files->graph));
    if (stat(files->graph.chars, &status) == 0) return NULL;
    sg_text_release(&files->graph);
    if (!missing) return find_in_folder(path, &files->graph);
    if (missing != ENOENT || sg_ends_with(path, json_suffix)) return cannot_open(path, missing);
    return sg_fail(SG_ERR_IO, "cannot open %s: there is no such file or folder, nor %s%s", path, path,
                   symbol_suffix);
}

/* Of what follows the prefix: N for "-N.params", -1 for a bare ".params", and -2 for anything else. */
static long long epoch_of(const char *rest) {
    if (strcmp(rest, params_suffix) == 0) return -1;
    size_t digits = *rest == '-' ? strspn(rest + 1, "0123456789") : 0;
    return digits && strcmp(rest + 1 + digits, params_suffix) == 0 ? strtoll(rest + 1, NULL, 10) : -2;
}

sg_error *sg_locate_params(sg_model_files *files) {
    const char *graph = files->graph.chars, *slash = strrchr(graph, '/'), *name = slash ? slash + 1 : graph;
    size_t prefix = strlen(name);
    if (sg_ends_with(name, symbol_suffix))
        prefix -= strlen(symbol_suffix);
    else if (sg_ends_with(name, json_suffix))
        prefix -= strlen(json_suffix);

    sg_text path = {0};
    sg_text_add(&path, "%.*s.", (int)(name - graph), graph);
    SG_TRY(sg_text_error(&path));
    DIR *folder = opendir(path.chars);
    sg_text_release(&path);
    if (!folder) return NULL; /* a graph can be readable in a folder that cannot be listed */
    long long last = -2;
    for (const struct dirent *file; (file = readdir(folder));) {
        long long epoch = strncmp(file->d_name, name, prefix) == 0 ? epoch_of(file->d_name + prefix) : -2;
        files->epoch_count += epoch > -2;
        if (epoch <= last) continue;
        last = epoch;
        sg_text_release(&files->params);
        sg_text_add(&files->params, "%.*s%s", (int)(name - graph), graph, file->d_name);
    }
    closedir(folder);
    return sg_text_error(&files->params);
}
