#include "formats/folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/layouts/transposed.h"
#include "base/limits.h"
#include "base/names.h"
#include "base/system/memory.h"
#include "base/system/pages.h"
#include "base/text/text.h"
#include "formats/file.h"

/* For a file that is read whole, such as a graph or a vocabulary. */
static const uint64_t MOST_WHOLE_BYTES = (uint64_t)4 << 30;

enum { MOST_TRUSTED = 4 };

/* Bytes that were moved back by `distance`, from `offset`, and what they covered. */
typedef struct moved_range {
    const struct moved_range *earlier;
    size_t offset, size, distance;
    char covered[sizeof(max_align_t)];
} moved_range;

typedef struct transposed_range {
    const struct transposed_range *earlier;
    size_t offset;
    int64_t rows, columns; /* as in the file */
} transposed_range;

typedef struct member {
    sg_contents block; /* without bytes while they are on disk, or after a trim */
    void *owned;
    const moved_range *moved;
    const transposed_range *transposed; /* after all the moves */
    bool kept;
} member;

typedef struct members {
    member **at;
    size_t count, capacity;
} members;

struct sg_folder {
    sg_arena arena;
    const char *label;
    char *root;                  /* the real path of a folder on disk */
    char *trusted[MOST_TRUSTED]; /* real folders, besides the root, that links may lead into */
    void *mapping;
    size_t mapped_bytes;
    members all, kept;
    sg_names by_name;
    const char **sources;
    size_t source_count, source_capacity;
};

static sg_error *append(members *list, member *m) {
    if (!SG_RESERVE(list->at, list->capacity, list->count + 1)) return sg_out_of_memory();
    list->at[list->count++] = m;
    return NULL;
}

static member *find(const sg_folder *folder, const char *name) {
    return (member *)sg_names_find(&folder->by_name, name, strlen(name));
}

static sg_error *find_or_add(sg_folder *folder, const char *name, member **m) {
    *m = find(folder, name);
    if (*m) return NULL;
    *m = SG_NEW(&folder->arena, member, 1);
    if (!*m || !((*m)->block.name = sg_arena_string(&folder->arena, name))) return sg_out_of_memory();
    SG_TRY(append(&folder->all, *m));
    return sg_names_add(&folder->by_name, (*m)->block.name, strlen(name), *m);
}

static void drop_bytes(member *m) {
    free(m->owned);
    m->block.bytes = m->owned = NULL;
}

static sg_error *allocate_bytes(member *m, size_t size) {
    drop_bytes(m);
    m->owned = sg_allocate_aligned(size);
    if (!m->owned) return sg_fail(SG_ERR_MEMORY, "out of memory for a file of %zu bytes", size);
    m->block.bytes = m->owned;
    m->block.size = size;
    return NULL;
}

/* A name without "." and empty steps. */
typedef struct canonical_name {
    char chars[PATH_MAX];
} canonical_name;

/* Returns why the name is refused, or NULL. */
static const char *make_canonical(const char *name, canonical_name *canonical) {
    static const char outside[] = "it lies outside the model's folder";
    if (*name == '/') return outside;
    if (strlen(name) >= sizeof canonical->chars) return "its name is too long";
    char *end = canonical->chars;
    for (size_t length; *name; name += length + (name[length] == '/')) {
        length = strcspn(name, "/");
        if (length == 2 && name[0] == '.' && name[1] == '.') return outside;
        if (length == 0 || (length == 1 && *name == '.')) continue;
        if (end > canonical->chars) *end++ = '/';
        end = mempcpy(end, name, length);
    }
    *end = '\0';
    return NULL;
}

static sg_error *check_name(const char *name, canonical_name *canonical) {
    const char *refusal = make_canonical(name, canonical);
    return refusal ? sg_fail(SG_ERR_INVALID, "%s", refusal) : NULL;
}

/* ---- Making one ---- */

static sg_error *create(const char *label, sg_folder **folder) {
    *folder = calloc(1, sizeof **folder);
    if (!*folder) return sg_out_of_memory();
    (*folder)->label =
        sg_arena_format(&(*folder)->arena, "%s%s", label, !*label || sg_ends_with(label, "/") ? "" : "/");
    return (*folder)->label ? NULL : sg_out_of_memory();
}

static sg_error *finish(sg_error *error, sg_folder **folder) {
    if (!error) return NULL;
    sg_folder_free(*folder);
    *folder = NULL;
    return error;
}

static sg_error *list_disk(sg_folder *folder, const char *path) {
    folder->root = realpath(path, NULL);
    if (!folder->root) return sg_error_context(sg_file_error("open it"), "%s", path);
    DIR *listing = opendir(folder->root);
    /* A file can be readable in a folder that cannot be listed. */
    if (!listing) return errno == EACCES ? NULL : sg_error_context(sg_file_error("list it"), "%s", path);
    sg_error *error = NULL;
    member *added;
    for (const struct dirent *file; !error && (file = readdir(listing));)
        if (file->d_type != DT_DIR) error = find_or_add(folder, file->d_name, &added);
    closedir(listing);
    return error;
}

sg_error *sg_folder_on_disk(const char *path, sg_folder **folder) {
    sg_error *error = create(path, folder);
    return finish(error ? error : list_disk(*folder, *path ? path : "."), folder);
}

sg_error *sg_folder_of_blocks(const char *label, const sg_contents *blocks, size_t count,
                              sg_folder **folder) {
    sg_error *error = create(label, folder);
    for (size_t i = 0; i < count && !error; i++) {
        member *m;
        error = find_or_add(*folder, blocks[i].name, &m);
        if (!error)
            m->block = (sg_contents){m->block.name, blocks[i].size ? blocks[i].bytes : "", blocks[i].size,
                                     blocks[i].holes, blocks[i].hole_count};
    }
    return finish(error, folder);
}

sg_error *sg_folder_add(sg_folder *folder, const char *name, size_t size, void **bytes) {
    canonical_name canonical;
    member *m = NULL;
    sg_error *error = check_name(name, &canonical);
    if (!error) error = find_or_add(folder, canonical.chars, &m);
    if (!error) error = allocate_bytes(m, size);
    if (!error) *bytes = m->owned;
    return sg_error_context(error, "%s%s", folder->label, name);
}

void sg_folder_map(sg_folder *folder, const sg_opened *file, sg_opened *mapped) {
    void *bytes =
        file->stream ? mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, fileno(file->stream), 0) : MAP_FAILED;
    *mapped = bytes == MAP_FAILED ? *file : (sg_opened){.bytes = bytes, .size = file->size};
    if (bytes == MAP_FAILED) return;
    folder->mapping = bytes;
    folder->mapped_bytes = file->size;
}

bool sg_folder_is_mapped(const sg_folder *folder) {
    return folder && folder->mapping;
}

/* It is only advice, and may cover neighbours' bytes in the outer pages. */
void sg_folder_evict(const sg_folder *folder, const void *byte) {
    if ((uintptr_t)byte - (uintptr_t)folder->mapping >= folder->mapped_bytes) return;
    for (size_t i = 0; i < folder->all.count; i++) {
        const sg_contents *block = &folder->all.at[i]->block;
        if (!block->bytes || (uintptr_t)byte - (uintptr_t)block->bytes >= block->size) continue;
        size_t into_page = (uintptr_t)block->bytes % (size_t)sysconf(_SC_PAGESIZE);
        madvise((char *)block->bytes - into_page, into_page + block->size, MADV_DONTNEED);
        return;
    }
}

sg_error *sg_folder_add_mapped(sg_folder *folder, const char *name, const void *bytes, size_t size) {
    canonical_name canonical;
    member *m = NULL;
    SG_TRY(sg_error_context(check_name(name, &canonical), "%s%s", folder->label, name));
    SG_TRY(find_or_add(folder, canonical.chars, &m));
    drop_bytes(m);
    m->block = (sg_contents){m->block.name, bytes, size};
    return NULL;
}

void sg_folder_free(sg_folder *folder) {
    if (!folder) return;
    if (folder->mapping) munmap(folder->mapping, folder->mapped_bytes);
    for (size_t i = 0; i < folder->all.count; i++) drop_bytes(folder->all.at[i]);
    for (int i = 0; i < MOST_TRUSTED; i++) free(folder->trusted[i]);
    free(folder->all.at);
    free(folder->kept.at);
    free(folder->root);
    free(folder->sources);
    sg_names_release(&folder->by_name);
    sg_arena_release(&folder->arena);
    free(folder);
}

/* The caller frees `*real`. */
static sg_error *resolve(const sg_folder *folder, const char *name, char **real) {
    sg_text path = {0};
    sg_text_add(&path, "%s/%s", folder->root, name);
    *real = path.failed ? NULL : realpath(path.chars, NULL);
    sg_error *error = *real ? NULL : path.failed ? sg_out_of_memory() : sg_file_error("open it");
    sg_text_release(&path);
    return error;
}

sg_error *sg_folder_trust(sg_folder *folder, const char *name) {
    int slot = 0;
    while (slot < MOST_TRUSTED && folder->trusted[slot]) slot++;
    if (!folder->root || slot == MOST_TRUSTED) return NULL;
    char *real;
    sg_error *error = resolve(folder, name, &real);
    if (error) return sg_error_context(error, "%s%s", folder->label, name);
    strrchr(real, '/')[1] = '\0';
    folder->trusted[slot] = real;
    return NULL;
}

sg_error *sg_folder_descend_to(sg_folder *folder, const char **name) {
    const char *prefix = *name, *slash = strrchr(prefix, '/');
    if (!slash) return NULL;
    size_t length = (size_t)(slash + 1 - prefix), count = 0;
    const char *label = sg_arena_format(&folder->arena, "%s%.*s", folder->label, (int)length, prefix);
    if (!label) return sg_out_of_memory();
    folder->label = label;
    *name += length;
    for (size_t i = 0; i < folder->all.count; i++) {
        member *m = folder->all.at[i];
        if (strncmp(m->block.name, prefix, length) != 0) {
            drop_bytes(m);
            continue;
        }
        m->block.name += length;
        folder->all.at[count++] = m;
    }
    folder->all.count = count;
    sg_names_release(&folder->by_name);
    for (member **m = folder->all.at; m < folder->all.at + count; m++)
        SG_TRY(sg_names_add(&folder->by_name, (*m)->block.name, strlen((*m)->block.name), *m));
    return NULL;
}

/* ---- Reading ---- */

size_t sg_folder_count(const sg_folder *folder) {
    return folder->all.count;
}

const char *sg_folder_name(const sg_folder *folder, size_t index) {
    return folder->all.at[index]->block.name;
}

const char *sg_folder_label(const sg_folder *folder) {
    return folder->label;
}

static bool may_read(const sg_folder *folder, const char *real) {
    size_t root = strlen(folder->root), parent = (size_t)(strrchr(real, '/') + 1 - real);
    if (strncmp(real, folder->root, root) == 0 && (real[root] == '/' || root == 1)) return true;
    for (int i = 0; i < MOST_TRUSTED && folder->trusted[i]; i++)
        if (strlen(folder->trusted[i]) == parent && strncmp(real, folder->trusted[i], parent) == 0)
            return true;
    return false;
}

static sg_error *open_on_disk(const sg_folder *folder, const char *name, sg_opened *opened) {
    char *real;
    SG_TRY(resolve(folder, name, &real));
    struct stat status;
    sg_error *error;
    if (!may_read(folder, real))
        error = sg_fail(SG_ERR_INVALID, "it is a link that leads outside the model's folder");
    else if (stat(real, &status) == 0 && !S_ISREG(status.st_mode)) /* opening a pipe would wait for ever */
        error = sg_fail(SG_ERR_INVALID, "it is not a regular file");
    else
        error = sg_opened_from_path(real, opened);
    free(real);
    return error;
}

static sg_error *open_member(const sg_folder *folder, const char *name, canonical_name *canonical,
                             sg_opened *opened) {
    *opened = (sg_opened){0};
    SG_TRY(check_name(name, canonical));
    const member *m = find(folder, canonical->chars);
    if (m && m->block.bytes) {
        *opened = (sg_opened){.bytes = m->block.bytes, .size = m->block.size};
        return NULL;
    }
    if (folder->root) return open_on_disk(folder, canonical->chars, opened);
    return sg_fail(SG_ERR_IO, "cannot open it: the model came without such a file");
}

bool sg_folder_has(const sg_folder *folder, const char *name) {
    canonical_name canonical;
    if (make_canonical(name, &canonical)) return true; /* for the reading to refuse */
    const member *m = find(folder, canonical.chars);
    if (!folder->root) return m && m->block.bytes;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder->root, canonical.chars);
    struct stat status;
    return lstat(path, &status) == 0;
}

sg_error *sg_folder_open(sg_folder *folder, const char *name, sg_opened *opened) {
    canonical_name canonical;
    return sg_error_context(open_member(folder, name, &canonical, opened), "%s%s",
                            *name == '/' ? "" : folder->label, name);
}

/* A page that the system has just cleared is still in the cache. */
static sg_error *read_by_pages(const sg_opened *opened, char *bytes) {
    sg_page_times times = {0};
    size_t done = 0;
    for (; opened->size - done >= SG_HUGE_PAGE; done += SG_HUGE_PAGE) {
        sg_fetch_huge_page(&times, bytes + done);
        SG_TRY(sg_opened_read(opened, done, bytes + done, SG_HUGE_PAGE));
    }
    return sg_opened_read(opened, done, bytes + done, opened->size - done);
}

static sg_error *keep(sg_folder *folder, const char *name, const sg_opened *opened, uint64_t most,
                      sg_contents *block) {
    member *m;
    SG_TRY(find_or_add(folder, name, &m));
    if (!m->block.bytes) {
        if (opened->size > most)
            return sg_fail(SG_ERR_LIMIT, "its %" PRIu64 " bytes pass the limit of %" PRIu64 " GiB",
                           opened->size, most >> 30);
        SG_TRY(allocate_bytes(m, opened->size));
        sg_error *error = read_by_pages(opened, m->owned);
        if (error) drop_bytes(m);
        SG_TRY(error);
    }
    if (!m->kept) SG_TRY(sg_folder_note_source(folder, name));
    if (!m->kept) SG_TRY(append(&folder->kept, m));
    m->kept = true;
    *block = m->block;
    return NULL;
}

static sg_error *read_whole(sg_folder *folder, const char *name, uint64_t most, sg_contents *block) {
    canonical_name canonical;
    sg_opened opened;
    sg_error *error = open_member(folder, name, &canonical, &opened);
    if (!error) error = keep(folder, canonical.chars, &opened, most, block);
    sg_opened_close(&opened);
    return sg_error_context(error, "%s%s", *name == '/' ? "" : folder->label, name);
}

sg_error *sg_folder_read(sg_folder *folder, const char *name, sg_contents *block) {
    return read_whole(folder, name, MOST_WHOLE_BYTES, block);
}

sg_error *sg_folder_read_weights(sg_folder *folder, const char *name, sg_contents *block) {
    return read_whole(folder, name, SG_MAX_TENSOR_BYTES, block);
}

static bool is_hole(const sg_contents *block, size_t offset, size_t size) {
    for (size_t i = 0; i < block->hole_count; i++)
        if (block->holes[i].offset == offset) return block->holes[i].size == size;
    return false;
}

bool sg_folder_lend(sg_folder *folder, void **bytes, size_t size, size_t alignment) {
    for (size_t i = 0; i < folder->kept.count; i++) {
        member *m = folder->kept.at[i];
        size_t offset = (uintptr_t)*bytes - (uintptr_t)m->block.bytes,
               distance = (uintptr_t)*bytes % alignment;
        if (offset >= m->block.size) continue;
        /* What a hole holds does not matter, so nothing has to move. */
        if (!distance || is_hole(&m->block, offset, size)) {
            *bytes = (char *)*bytes - distance;
            return true;
        }
        moved_range *range = m->owned ? SG_NEW(&folder->arena, moved_range, 1) : NULL;
        if (!range) return false;
        *range = (moved_range){m->moved, offset, size, distance};
        memcpy(range->covered, (char *)*bytes - distance, distance);
        *bytes = memmove((char *)*bytes - distance, *bytes, size);
        m->moved = range;
        return true;
    }
    return false;
}

static member *owner_of(const sg_folder *folder, const void *byte) {
    for (size_t i = 0; i < folder->kept.count; i++) {
        member *m = folder->kept.at[i];
        if (m->owned && (uintptr_t)byte - (uintptr_t)m->owned < m->block.size) return m;
    }
    return NULL;
}

bool sg_folder_owns(const sg_folder *folder, const void *byte) {
    return owner_of(folder, byte) != NULL;
}

sg_error *sg_folder_transpose(sg_folder *folder, sg_tensor *tensor, void *scratch) {
    member *m = owner_of(folder, tensor->data);
    if (!m) return sg_fail(SG_ERR_INTERNAL, "a folder can only change its own bytes");
    transposed_range *range = SG_NEW(&folder->arena, transposed_range, 1);
    if (!range) return sg_out_of_memory();
    const int64_t *dim = tensor->type.shape.dim;
    *range =
        (transposed_range){m->transposed, (size_t)((char *)tensor->data - (char *)m->owned), dim[0], dim[1]};
    SG_TRY(sg_tensor_transpose_bytes(tensor, scratch));
    m->transposed = range;
    return NULL;
}

size_t sg_folder_kept_count(const sg_folder *folder) {
    return folder->kept.count;
}

sg_error *sg_folder_kept(const sg_folder *folder, size_t index, sg_arena *arena, sg_contents *block) {
    const member *m = folder->kept.at[index];
    *block = m->block;
    if (!m->moved && !m->transposed) return NULL;
    char *copy = sg_arena_copy(arena, block->bytes, block->size, 1);
    if (!copy) return sg_out_of_memory();
    for (const transposed_range *range = m->transposed; range; range = range->earlier)
        sg_transpose_floats(copy + range->offset, (const char *)block->bytes + range->offset, range->columns,
                            range->rows);
    for (const moved_range *range = m->moved; range; range = range->earlier) {
        memmove(copy + range->offset, copy + range->offset - range->distance, range->size);
        memcpy(copy + range->offset - range->distance, range->covered, range->distance);
    }
    block->bytes = copy;
    return NULL;
}

void sg_folder_trim(sg_folder *folder) {
    for (size_t i = 0; i < folder->all.count; i++)
        if (folder->all.at[i]->owned && !folder->all.at[i]->kept) drop_bytes(folder->all.at[i]);
}

/* ---- Sources ---- */

static sg_error *add_source(sg_folder *folder, const char *real) {
    const char *copy = sg_arena_string(&folder->arena, real);
    if (!copy || !SG_RESERVE(folder->sources, folder->source_capacity, folder->source_count + 1))
        return sg_out_of_memory();
    folder->sources[folder->source_count++] = copy;
    return NULL;
}

sg_error *sg_folder_note_outside_source(sg_folder *folder, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? add_source(folder, real) : NULL;
}

sg_error *sg_folder_note_source(sg_folder *folder, const char *name) {
    if (!folder->root) return NULL;
    const char *path = sg_arena_format(&folder->arena, "%s/%s", folder->root, name);
    return path ? sg_folder_note_outside_source(folder, path) : sg_out_of_memory();
}

sg_error *sg_folder_inherit_sources(sg_folder *folder, const sg_folder *outer) {
    for (size_t i = 0; outer && i < outer->source_count; i++) SG_TRY(add_source(folder, outer->sources[i]));
    return NULL;
}

const char *sg_folder_source(const sg_folder *folder, size_t index) {
    return index < folder->source_count ? folder->sources[index] : NULL;
}
