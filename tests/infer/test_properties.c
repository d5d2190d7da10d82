/* Seeded properties of inference on random graphs. A graph grows by trying random nodes and keeping those
 * that inference accepts with every variable known; that full solution is then held against partial ones. */
#include "base/text/text.h"
#include "infer/solver.h"
#include "support/symbols.h"

enum { SEEDS = 150, OPERATORS = 14, MAX_NODES = 6 * OPERATORS, TRIES = 400, TRIALS = 30 };

/* In `inputs`, d is an earlier node or a new variable, and w is a new variable whose shape must follow. */
static const struct recipe {
    const char *op, *inputs, *attrs;
} recipes[] = {
    {"relu", "d", ""},
    {"elemwise_add", "dd", ""},
    {"add_n", "ddw", ""},
    {"broadcast_mul", "dd", ""},
    {"_mul_scalar", "d", "'scalar':'2'"},
    {"Cast", "d", "'dtype':'float64'"},
    {"softmax", "d", ""},
    {"FullyConnected", "dww", "'num_hidden':'3'"},
    {"FullyConnected", "dw", "'num_hidden':'2','no_bias':'True','flatten':'False'"},
    {"Convolution", "dww", "'kernel':'(3, 3)','pad':'(1, 1)','num_filter':'2'"},
    {"Convolution", "dww", "'kernel':'(2,)','stride':'(2,)','num_filter':'4','num_group':'2'"},
    {"Deconvolution", "dw", "'kernel':'(2, 2)','stride':'(2, 2)','num_filter':'3'"},
    {"Pooling", "d", "'kernel':'(2, 2)','stride':'(2, 2)','pooling_convention':'full'"},
    {"Pooling", "d", "'global_pool':'True'"},
    {"LayerNorm", "dww", ""},
    {"InstanceNorm", "dww", ""},
    {"SequenceLast", "d", ""},
    {"Flatten", "d", ""},
    {"Reshape", "d", "'shape':'(0, -1)'"},
    {"Reshape", "d", "'shape':'(-3, -2)'"},
    {"Reshape", "d", "'shape':'(-4, 2, -1, -2)'"},
    {"reshape_like", "dd", ""},
    {"transpose", "d", ""},
    {"SwapAxis", "d", "'dim1':'0','dim2':'-1'"},
    {"expand_dims", "d", "'axis':'1'"},
    {"squeeze", "d", "'axis':'0'"},
    {"Concat", "dd", "'dim':'0'"},
    {"Concat", "ddd", "'dim':'-1'"},
    {"stack", "dw", "'axis':'1'"},
    {"SliceChannel", "d", "'num_outputs':'2','axis':'-1'"},
    {"slice_axis", "d", "'axis':'0','begin':'1','end':'None'"},
    {"slice_like", "dd", ""},
    {"tile", "d", "'reps':'(2, 1)'"},
    {"repeat", "d", "'repeats':'2','axis':'0'"},
    {"broadcast_like", "dd", ""},
    {"sum", "d", "'axis':'0'"},
    {"max", "d", "'axis':'-1','keepdims':'True'"},
    {"take", "dd", ""},
    {"dot", "dd", ""},
    {"batch_dot", "dd", "'transpose_b':'True'"},
    /* These need NumPy shapes. */
    {"_npi_dstack", "dd", ""},
    {"_npi_hstack", "dd", ""},
    {"_npi_vstack", "ddd", ""},
    {"_npi_column_stack", "dd", ""},
    {"_npi_hsplit", "d", "'indices':'(0, 1)'"},
    {"_npi_pad", "d", "'pad_width':'(1, 0)'"},
    {"_npx_reshape", "d", "'newshape':'(-5, -4)'"},
    {"_np_squeeze", "d", ""},
    {"_np_moveaxis", "d", "'source':'0','destination':'-1'"},
    {"_npi_broadcast_to", "d", "'shape':'(2, -2, 3)'"},
    {"_npi_tril", "d", ""},
    {"_npi_where", "ddd", ""},
    {"_np_sum", "d", "'axis':'(0, -1)'"},
    {"_np_cumsum", "d", ""},
    {"_np_dot", "dd", ""},
    {"_npi_matmul", "dd", ""},
    {"_npi_tensordot_int_axes", "dd", "'axes':'1'"},
    {"_npi_einsum", "dd", "'subscripts':'...i,ij->...j'"},
};

typedef struct node {
    const struct recipe *recipe; /* NULL for a variable */
    int inputs[3];
    sg_type type; /* of its first output */
} node;

typedef struct sample {
    uint64_t random;
    bool numpy_shapes;
    int count;
    node nodes[MAX_NODES];
} sample;

static int below(sample *s, int bound) {
    s->random = s->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((s->random >> 33) % (uint64_t)bound);
}

static void shuffle(sample *s, int *items) {
    for (int i = 0; i < s->count; i++) {
        int other = below(s, i + 1);
        items[i] = other < i ? items[other] : i;
        items[other] = i;
    }
}

/* Every node is a head. The file's order and the heads' are random, and so then is the topological one. */
static void write_shuffled(sample *s, int *heads, sg_text *json) {
    int listed[MAX_NODES] = {0}, position[MAX_NODES] = {0};
    shuffle(s, heads);
    shuffle(s, listed);
    for (int i = 0; i < s->count; i++) position[listed[i]] = i;
    sg_text_add(json, "{'nodes':[");
    for (int i = 0; i < s->count; i++) {
        const node *n = &s->nodes[listed[i]];
        sg_text_add(json, "%s{'op':'%s','name':'n%d','attrs':{%s},'inputs':[", i ? "," : "",
                    n->recipe ? n->recipe->op : "null", listed[i], n->recipe ? n->recipe->attrs : "");
        for (int k = 0; n->recipe && n->recipe->inputs[k]; k++)
            sg_text_add(json, "%s[%d,0]", k ? "," : "", position[n->inputs[k]]);
        sg_text_add(json, "]}");
    }
    sg_text_add(json, "],'heads':[");
    for (int i = 0; i < s->count; i++) sg_text_add(json, "%s[%d,0]", i ? "," : "", position[heads[i]]);
    sg_text_add(json, "]%s}", s->numpy_shapes ? NUMPY_MODE : VERSION(10901));
}

/* `given` and `found` have a type for each node. */
static sg_error *solve(sample *s, const sg_type *given, sg_type *found) {
    int heads[MAX_NODES] = {0};
    sg_text json = {0};
    sg_graph *graph;
    sg_solver *solver;
    write_shuffled(s, heads, &json);
    ASSERT_OK(read_symbol(sg_text_chars(&json), sg_mxnet_dialect.operators, false, &graph));
    ASSERT_OK(sg_solver_create(graph, &solver));
    sg_error *error = NULL;
    for (int i = 0; !error && i < s->count; i++)
        error = sg_solver_give(solver, graph->heads[i], &given[heads[i]], "the test", false);
    if (!error) error = sg_solver_run(solver);
    for (int i = 0; i < s->count; i++) found[heads[i]] = *sg_solver_type(solver, graph->heads[i]);
    sg_solver_free(solver);
    sg_graph_free(graph);
    sg_text_release(&json);
    return error;
}

static int add_variable(sample *s, bool shaped) {
    sg_type type = {shaped ? SG_FLOAT16 : SG_DTYPE_UNKNOWN, SG_UNKNOWN_SHAPE};
    if (shaped) type.shape.rank = s->numpy_shapes ? below(s, 5) : 1 + below(s, 4);
    for (int i = 0; i < type.shape.rank; i++) type.shape.dim[i] = 1 + below(s, 4);
    s->nodes[s->count] = (node){.type = type};
    return s->count++;
}

/* FullyConnected takes a variable of unknown shape for a matrix, and a default need not be the truth. */
static bool defies_a_default(const sample *s, const node *n) {
    const node *data = &s->nodes[n->inputs[0]];
    return strcmp(n->recipe->op, "FullyConnected") == 0 && !data->recipe && data->type.shape.rank != 2;
}

static bool try_node(sample *s) {
    node made = {&recipes[below(s, SG_COUNT_OF(recipes))], .type.shape = SG_UNKNOWN_SHAPE};
    if (!s->numpy_shapes && strncmp(made.recipe->op, "_np", 3) == 0) return false;
    int before = s->count;
    for (int k = 0; made.recipe->inputs[k]; k++) {
        bool is_data = made.recipe->inputs[k] == 'd';
        made.inputs[k] = is_data && before && below(s, 5) ? below(s, before) : add_variable(s, is_data);
    }
    s->nodes[s->count++] = made;
    sg_type given[MAX_NODES], found[MAX_NODES];
    for (int i = 0; i < s->count; i++) given[i] = s->nodes[i].type;
    sg_error *error = solve(s, given, found);
    bool fits = !error && !defies_a_default(s, &made);
    sg_error_free(error);
    for (int i = before; fits && i < s->count; i++) {
        s->nodes[i].type = found[i];
        fits = sg_shape_known(&found[i].shape) && found[i].shape.rank < 7;
    }
    if (!fits) s->count = before;
    return fits;
}

static void grow(sample *s, int seed) {
    *s = (sample){.random = (uint64_t)seed, .numpy_shapes = seed % 2};
    int made = 0;
    for (int i = 0; i < TRIES && made < OPERATORS; i++) made += try_node(s);
    ck_assert_int_eq(made, OPERATORS);
}

/* Keeps each part of each type, inner ones too, with a chance of `kept` in 8. */
static void hide(sample *s, int kept, sg_type *given) {
    for (int i = 0; i < s->count; i++) {
        given[i] = s->nodes[i].type;
        if (below(s, 8) >= kept) given[i].dtype = SG_DTYPE_UNKNOWN;
        if (below(s, 8) >= kept) given[i].shape = SG_UNKNOWN_SHAPE;
        for (int axis = 0; axis < given[i].shape.rank; axis++)
            if (below(s, 8) >= kept + 2) given[i].shape.dim[axis] = SG_UNKNOWN;
    }
}

static void fail_at(const sample *s, int at, const sg_type *given, const sg_type *found, const char *fault) {
    sg_text text = {0};
    for (int i = 0; i < s->count; i++) {
        const node *n = &s->nodes[i];
        sg_text_add(&text, "\nn%d %s", i, n->recipe ? n->recipe->op : "");
        for (int k = 0; n->recipe && n->recipe->inputs[k]; k++) sg_text_add(&text, " n%d", n->inputs[k]);
        sg_text_add(&text, " is %s, given %s", sg_shape_text(&n->type.shape).chars,
                    sg_shape_text(&given[i].shape).chars);
        sg_text_add(&text, ", found %s", sg_shape_text(&found[i].shape).chars);
    }
    ck_abort_msg("n%d: %s%s", at, fault, sg_text_chars(&text));
}

static bool is_part_of(const sg_shape *part, const sg_shape *whole) {
    for (int i = 0; i < part->rank; i++)
        if (part->dim[i] != SG_UNKNOWN && part->dim[i] != whole->dim[i]) return false;
    return part->rank == SG_UNKNOWN || part->rank == whole->rank;
}

START_TEST(partial_facts_lead_to_part_of_the_truth_in_any_order) {
    sample s;
    grow(&s, _i);
    int learned = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        sg_type given[MAX_NODES], found[MAX_NODES], again[MAX_NODES];
        hide(&s, 1 + trial % 6, given);
        /* A dtype that nothing decides is a default, and may differ from the truth; so some trials hide none
         * of the variables' dtypes, and only those are compared. */
        bool typed = trial % 2;
        for (int i = 0; typed && i < s.count; i++)
            if (!s.nodes[i].recipe) given[i].dtype = s.nodes[i].type.dtype;
        sg_error *error = solve(&s, given, found);
        if (!error) error = solve(&s, given, again);
        if (error) fail_at(&s, -1, given, found, sg_error_message(error));
        for (int i = 0; !error && i < s.count; i++) {
            const sg_type *truth = &s.nodes[i].type;
            if (!is_part_of(&found[i].shape, &truth->shape) || (typed && found[i].dtype != truth->dtype))
                fail_at(&s, i, given, found, "hiding facts changed a value");
            if (!sg_shape_equal(&found[i].shape, &again[i].shape))
                fail_at(&s, i, given, found, "the order of nodes changed the result");
            learned += !sg_shape_equal(&found[i].shape, &given[i].shape);
        }
    }
    ck_assert_int_gt(learned, TRIALS);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, partial_facts_lead_to_part_of_the_truth_in_any_order, 0, SEEDS);
}
