/* From the words after --input to sources. */
#include "source.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text.h"

static const char image_names[] = "*.@(jpg|jpeg|png)";

static bool is_named(const char *path, const char *pattern) {
    return fnmatch(pattern, path, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

source *add_source(source_list *list, source_kind kind, const char *name, const char *path) {
    source added = {kind, name ? format_text("%s", name) : NULL, format_text("%s", path)};
    list->at = reallocate(list->at, list->count + 1, sizeof *list->at);
    list->at[list->count] = added;
    return &list->at[list->count++];
}

/* ---- What a file is ---- */

static bool starts_with_list(FILE *bytes) {
    FILE *text = decode_text(bytes);
    char first = 0;
    bool is_list = fscanf(text, " %c", &first) == 1 && first == '[';
    fclose(text);
    return is_list;
}

/* By its content where that can be seen without using it up, and otherwise by its name. */
static source_kind kind_of(const char *path, bool *is_npy) {
    struct stat status;
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = !is_stdin && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    char start[12] = {0};
    ssize_t length = file ? pread(fileno(file), start, sizeof start, 0) : 0;
    bool is_list = file && starts_with_list(file);
    *is_npy = length > 0 ? strncmp(start, "\x93NUMPY", strlen("\x93NUMPY")) == 0 : !is_named(path, "*.npz");
    if (length > 0 && is_image(start, (size_t)length)) return FROM_IMAGES;
    /* Each tensor format has a small number among its first bytes. */
    if (length > 0 && memchr(start, '\0', (size_t)length) && (unsigned char)*start < 0xFE) return FROM_TENSOR;
    if (is_named(path, image_names)) return FROM_IMAGES;
    if (is_named(path, "*.@(npy|npz|params|safetensors)")) return FROM_TENSOR;
    if (is_named(path, "*.@(csv|tsv)")) return FROM_CSV;
    if (is_list || is_named(path, "*.json")) return FROM_JSON;
    return length > 0 || is_stdin ? FROM_CSV : FROM_TENSOR;
}

/* ---- Images ---- */

static bool same_name(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The images of one input gather in one source. */
static void add_image(source_list *list, const char *name, const char *path) {
    source *s = list->at;
    while (s < list->at + list->count && !(s->kind == FROM_IMAGES && same_name(s->name, name))) s++;
    if (s == list->at + list->count) s = add_source(list, FROM_IMAGES, name, path);
    if (!(s->image_count & (s->image_count - 1)))
        s->images = reallocate(s->images, 2 * s->image_count + 1, sizeof *s->images);
    s->images[s->image_count++] = format_text("%s", path);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool add_folder(source_list *list, const char *name, const char *path) {
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    bool ok = walk || fail("cannot read %s: %s", path, strerror(errno)), any = false;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
            ok = fail("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
        } else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
                   is_named(entry->fts_name, image_names)) {
            add_image(list, name, entry->fts_path);
            any = true;
        }
    }
    if (walk) fts_close(walk);
    return ok && (any || fail("the folder %s holds no JPEG or PNG images", path));
}

/* ---- Tensors ---- */

static void describe_tensor(source *s, const sg_tensor *tensor) {
    s->dtype = sg_tensor_dtype(tensor);
    s->shape.rank = sg_tensor_rank(tensor);
    memcpy(s->shape.dims, sg_tensor_dims(tensor), (size_t)s->shape.rank * sizeof *s->shape.dims);
}

static bool add_tensors(source_list *list, const char *name, const char *path) {
    sg_tensor_file *file;
    if (!check(sg_tensor_file_read(path, &file))) return false;
    size_t count = sg_tensor_file_count(file), before = list->count;
    for (size_t i = 0; i < count; i++) {
        const char *member = sg_tensor_file_name(file, i);
        bool alone = count == 1 && (name || !*member || strcmp(member, "arr_0") == 0);
        if (!alone && name && strcmp(name, member) != 0) continue;
        source *s = add_source(list, FROM_TENSOR, alone ? name : member, path);
        s->tensor = sg_tensor_file_tensor(file, i);
        describe_tensor(s, s->tensor);
    }
    if (list->count == before) {
        sg_tensor_file_free(file);
        return fail("%s holds no array for the input %s", path, name ? name : "");
    }
    list->at[before].file = file;
    return true;
}

static bool open_rows(source *s) {
    sg_tensor *none;
    if (!check(sg_row_reader_open(s->path, &s->rows)) || !check(sg_row_reader_next(s->rows, 0, &none)))
        return false;
    if (!none) return fail("%s holds no rows", s->path);
    describe_tensor(s, none);
    s->shape.dims[0] = sg_row_reader_count(s->rows);
    sg_tensor_free(none);
    return true;
}

static bool open_json(source *s) {
    s->json = open_json_file(s->path);
    if (s->json) s->shape = s->json->shape;
    return s->json;
}

/* ---- The option ---- */

static bool add_path(source_list *list, const arguments *args, const char *name, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) return add_folder(list, name, path);
    bool is_npy;
    switch (kind_of(path, &is_npy)) {
    case FROM_IMAGES: add_image(list, name, path); return true;
    case FROM_JSON: return open_json(add_source(list, FROM_JSON, name, path));
    case FROM_CSV: add_source(list, FROM_CSV, name, path); return true;
    default:
        return args->batch && is_npy ? open_rows(add_source(list, FROM_NPY_ROWS, name, path))
                                     : add_tensors(list, name, path);
    }
}

/* A shell leaves NAME=*.jpg alone. */
static bool add_matches(source_list *list, const arguments *args, const char *name, const char *pattern) {
    if (access(pattern, F_OK) == 0 || !strpbrk(pattern, "*?[")) return add_path(list, args, name, pattern);
    glob_t found;
    bool ok = glob(pattern, 0, NULL, &found) == 0 || fail("no file matches %s", pattern);
    for (size_t i = 0; ok && i < found.gl_pathc; i++) ok = add_path(list, args, name, found.gl_pathv[i]);
    globfree(&found);
    return ok;
}

bool open_sources(const arguments *args, source_list *list) {
    *list = (source_list){allocate(0, sizeof *list->at)};
    char *name = NULL;
    bool ok = true;
    for (const input_word *word = args->inputs.at; ok && word < args->inputs.at + args->inputs.count;
         word++) {
        const char *equals = access(word->text, F_OK) == 0 ? NULL : strchr(word->text, '=');
        const char *path = equals ? equals + 1 : word->text;
        if (equals || !word->follows) {
            free(name);
            name = equals ? format_text("%.*s", (int)(equals - word->text), word->text) : NULL;
        }
        if (strcmp(path, "zeros") == 0)
            add_source(list, FROM_ZEROS, name ? name : "*", path);
        else
            ok = add_matches(list, args, name, path);
    }
    free(name);
    return ok;
}

void close_sources(source_list *list) {
    for (source *s = list->at; s && s < list->at + list->count; s++) {
        for (size_t i = 0; i < s->image_count; i++) free(s->images[i]);
        free(s->images);
        free(s->next_image.samples);
        close_csv_table(&s->csv);
        sg_row_reader_free(s->rows);
        close_json_file(s->json);
        sg_tensor_free(s->owned);
        sg_tensor_file_free(s->file);
        free(s->path);
        free(s->name);
    }
    free(list->at);
}
