/* The registry as the public API shows it. */
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "graph/dialect.h"

struct sg_operators {
    sg_arena arena;
    sg_operator_info *at;
    size_t count, capacity;
};

static const char *type_name(const sg_attr *attr) {
    static const char *const names[] = {
        [SG_ATTR_BOOL] = "bool",      [SG_ATTR_INT] = "int",       [SG_ATTR_REAL] = "real",
        [SG_ATTR_DTYPE] = "dtype",    [SG_ATTR_INTS] = "ints",     [SG_ATTR_REALS] = "reals",
        [SG_ATTR_SHAPE] = "shape",    [SG_ATTR_STRING] = "string", [SG_ATTR_TENSOR] = "tensor",
        [SG_ATTR_IGNORED] = "ignored"};
    return attr->choices ? attr->choices : names[attr->kind];
}

static bool describe_attributes(sg_arena *arena, const sg_attr *schema, sg_operator_info *info) {
    if (!schema) return true;
    while (schema[info->attribute_count].name) info->attribute_count++;
    sg_attribute_info *attributes = SG_NEW(arena, sg_attribute_info, info->attribute_count);
    const sg_attribute_info **pointers = SG_NEW(arena, const sg_attribute_info *, info->attribute_count);
    if (!attributes || !pointers) return false;
    for (size_t i = 0; i < info->attribute_count; i++) {
        attributes[i] = (sg_attribute_info){schema[i].name, type_name(&schema[i]), schema[i].fallback};
        pointers[i] = &attributes[i];
    }
    info->attributes = pointers;
    return true;
}

static bool split_aliases(sg_arena *arena, const char *aliases, sg_operator_info *info) {
    char *words = sg_arena_string(arena, aliases), *rest;
    const char **list = SG_NEW(arena, const char *, strlen(aliases) / 2 + 1);
    if (!words || !list) return false;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        list[info->alias_count++] = word;
    info->aliases = list;
    return true;
}

static int by_name(const void *a, const void *b) {
    const sg_operator_info *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : strcmp(x->dialect, y->dialect);
}

static bool describe_dialect(sg_operators *list, const sg_dialect *dialect) {
    for (sg_op_families families = dialect->operators; *families; families++) {
        for (const sg_op *op = *families; op->name; op++) {
            if (!op->lower) continue;       /* known only so that a training graph's other heads can run */
            if (op->last_version) continue; /* the list has each operator's newest form */
            if (!SG_RESERVE(list->at, list->capacity, list->count + 1)) return false;
            sg_operator_info *info = &list->at[list->count++];
            *info = (sg_operator_info){
                .dialect = dialect->name, .name = op->name, .differences = op->differences};
            if (!describe_attributes(&list->arena, op->schema, info)) return false;
            if (op->aliases && !split_aliases(&list->arena, op->aliases, info)) return false;
        }
    }
    return true;
}

static bool describe_all(sg_operators *list) {
    for (const sg_dialect *const *dialect = sg_dialects; *dialect; dialect++)
        if (!describe_dialect(list, *dialect)) return false;
    if (list->count) qsort(list->at, list->count, sizeof *list->at, by_name);
    return true;
}

sg_error *sg_operators_list(sg_operators **operators) {
    *operators = calloc(1, sizeof **operators);
    if (*operators && describe_all(*operators)) return NULL;
    sg_operators_free(*operators);
    *operators = NULL;
    return sg_out_of_memory();
}

void sg_operators_free(sg_operators *operators) {
    if (!operators) return;
    sg_arena_release(&operators->arena);
    free(operators->at);
    free(operators);
}

size_t sg_operators_count(const sg_operators *operators) {
    return operators->count;
}

const sg_operator_info *sg_operators_get(const sg_operators *operators, size_t index) {
    return index < operators->count ? &operators->at[index] : NULL;
}
