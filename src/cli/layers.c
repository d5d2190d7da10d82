#include "layers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_COLUMN = 64 };

static double count_values(sg_fact fact) {
    double count = fact.rank == SG_UNKNOWN ? NAN : 1;
    for (int i = 0; i < fact.rank; i++) count *= fact.dims[i] == SG_UNKNOWN ? NAN : (double)fact.dims[i];
    return count;
}

/* Both lists are in the order of the nodes. */
static void mark_parameters(layer_list *layers) {
    const job *j = layers->job;
    size_t next = 0, count = sg_model_count(j->model, SG_LIST_PARAMETERS);
    for (layer *l = layers->at; l < layers->at + layers->count && next < count; l++) {
        if (l->op || strcmp(l->name, sg_model_name(j->model, SG_LIST_PARAMETERS, next)) != 0) continue;
        l->is_parameter = true;
        layers->parameters += l->values =
            count_values(sg_inference_get(j->inference, SG_LIST_PARAMETERS, next++));
    }
    bool *counted = allocate(layers->count, sizeof *counted);
    for (size_t n = 0; n < layers->count; n++) {
        for (size_t i = 0; i < sg_model_node_input_count(j->model, n); i++) {
            size_t from = layers->node_of[sg_model_node_input(j->model, n, i)];
            if (!counted[from]) layers->at[n].parameters += layers->at[from].values;
            counted[from] = true;
        }
    }
    free(counted);
}

layer_list list_layers(const job *j) {
    size_t count = sg_model_node_count(j->model);
    layer_list layers = {j, allocate(count, sizeof(layer)), count,
                         allocate(sg_model_count(j->model, SG_LIST_ENTRIES), sizeof(size_t))};
    double *flops = allocate(count, sizeof *flops);
    bool known = succeeds(sg_inference_flops(j->inference, flops));
    for (size_t n = 0; n < count; n++) {
        layer *l = &layers.at[n];
        *l = (layer){sg_model_node_name(j->model, n), sg_model_node_operator(j->model, n)};
        l->output_count = sg_model_node_outputs(j->model, n, &l->first_entry);
        for (size_t i = 0; i < l->output_count || i == 0; i++) layers.node_of[l->first_entry + i] = n;
        layers.flops += l->flops = !l->op ? 0 : known ? flops[n] : NAN;
    }
    free(flops);
    mark_parameters(&layers);
    return layers;
}

void release_layers(layer_list *layers) {
    free(layers->at);
    free(layers->node_of);
}

bool is_shown(const layer_list *layers, const layer *l) {
    return layers->job->args->all || !(l->is_parameter || (l->op && strcmp(l->op, "Const") == 0));
}

number_text describe_count(double count) {
    number_text digits, text = {"?"};
    if (isnan(count)) return text;
    if (count >= 1e18) {
        snprintf(text.chars, sizeof text.chars, "%.3g", count);
        return text;
    }
    int length = snprintf(digits.chars, sizeof digits.chars, "%.0f", count), used = 0;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0) text.chars[used++] = ',';
        text.chars[used++] = digits.chars[i];
    }
    return text;
}

number_text describe_flops(double flops) {
    static const char prefixes[] = " kMGTP";
    number_text text;
    int power = 0;
    for (; flops >= 999.5 && prefixes[power + 1]; power++) flops /= 1000;
    if (!power) return describe_count(flops);
    snprintf(text.chars, sizeof text.chars, "%.3g %c", flops, prefixes[power]);
    return text;
}

/* ---- The table ---- */

enum { NAME, OPERATOR, DTYPE, SHAPE, PARAMETERS, FLOPS, COLUMNS };

typedef struct table {
    int widths[COLUMNS];
    bool measuring;
} table;

static void put_row(table *t, const char *const cells[COLUMNS]) {
    int count = COLUMNS;
    while (!*cells[count - 1] && count > 1) count--;
    for (int c = 0; c < count; c++) {
        int width = text_width(cells[c]);
        if (t->measuring) {
            if (width > t->widths[c] && width <= WIDEST_COLUMN) t->widths[c] = width;
        } else if (c >= PARAMETERS) {
            printf("  %*s", t->widths[c], cells[c]);
        } else {
            if (c) fputs("  ", stdout);
            print_text(stdout, cells[c], c + 1 < count ? t->widths[c] : 0);
        }
    }
    if (!t->measuring) putchar('\n');
}

/* Further outputs get a line each. A node that only has an effect has an empty shape. */
static void put_layer(table *t, const layer_list *layers, const layer *l) {
    number_text parameters = describe_count(l->parameters), flops = describe_flops(l->flops);
    for (size_t i = 0; i == 0 || i < l->output_count; i++) {
        const char *cells[COLUMNS] = {"", "", "", "()", "", ""};
        shape_text dims;
        if (l->output_count) {
            sg_fact fact = sg_inference_get(layers->job->inference, SG_LIST_ENTRIES, l->first_entry + i);
            dims = describe_shape(fact.rank, fact.dims);
            cells[DTYPE] = describe_dtype(fact.dtype);
            cells[SHAPE] = dims.chars;
        }
        if (i == 0) {
            cells[NAME] = l->name;
            cells[OPERATOR] = l->op ? l->op : l->is_parameter ? "(parameter)" : "(input)";
            if (l->parameters != 0) cells[PARAMETERS] = parameters.chars;
            if (l->flops != 0) cells[FLOPS] = flops.chars;
        }
        put_row(t, cells);
    }
}

static void put_rule(const table *t) {
    if (t->measuring) return;
    for (int c = 0; c < COLUMNS; c++)
        for (int i = c ? -2 : 0; i < t->widths[c]; i++) putchar(i < 0 ? ' ' : '-');
    putchar('\n');
}

static void put_table(table *t, const layer_list *layers) {
    number_text parameters = describe_count(layers->parameters), flops = describe_flops(layers->flops);
    put_row(t, (const char *[]){"Layer", "Operator", "Dtype", "Output shape", "Parameters", "FLOPs"});
    put_rule(t);
    for (const layer *l = layers->at; l < layers->at + layers->count; l++)
        if (is_shown(layers, l)) put_layer(t, layers, l);
    put_rule(t);
    put_row(t, (const char *[]){"Total", "", "", "", parameters.chars, flops.chars});
}

void print_layer_table(const layer_list *layers) {
    table t = {.measuring = true};
    put_table(&t, layers);
    t.measuring = false;
    put_table(&t, layers);
}
