/* What passes a limit of docs/limits.md is refused as such, under a cap that would otherwise end it as a lack
 * of memory. tests/cli/test_limits.py has those of archives, weights, names and inputs. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/text/text.h"
#include "support/memory_cap.h"
#include "support/testing.h"

enum { CAP_MEBIBYTES = 768 };

#define VARIABLE "{'op':'null','name':'x','inputs':[]}"

static void repeat(sg_text *text, const char *part, int count) {
    for (int i = 0; i < count; i++) sg_text_append(text, part, strlen(part));
}

/* Releases the text, whose quotes are single. */
static sg_error *load(sg_text *json, sg_model **model) {
    ASSERT_OK(sg_text_error(json));
    for (char *quote = json->chars; (quote = strchr(quote, '\''));) *quote = '"';
    sg_error *error = sg_model_load_memory(json->chars, json->length, NULL, 0, NULL, model);
    sg_text_release(json);
    return error;
}

static void refused_at_load(sg_text *json, const char *part) {
    cap_memory(CAP_MEBIBYTES);
    sg_model *model;
    ASSERT_FAILS(load(json, &model), SG_ERR_LIMIT, part);
}

START_TEST(a_graph_file_that_is_too_long) {
    char path[] = "/tmp/symgraph-XXXXXX";
    int file = mkstemp(path);
    ck_assert(write(file, "{", 1) == 1 && ftruncate(file, (off_t)5 << 30) == 0);
    close(file);
    cap_memory(CAP_MEBIBYTES);
    sg_model *model;
    sg_error *error = sg_model_load(path, NULL, &model);
    unlink(path);
    ASSERT_FAILS(error, SG_ERR_LIMIT, "limit of 4 GiB");
}
END_TEST

START_TEST(too_many_json_values) {
    sg_text json = {0};
    sg_text_add(&json, "{'nodes':[");
    repeat(&json, "0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,", SG_MAX_JSON_VALUES / 16);
    sg_text_add(&json, "0]}");
    refused_at_load(&json, "values");
}
END_TEST

START_TEST(json_that_nests_too_deep) {
    sg_text json = {0};
    sg_text_add(&json, "{'nodes':");
    repeat(&json, "[", 1000000);
    refused_at_load(&json, "nests deeper");
}
END_TEST

START_TEST(too_many_nodes) {
    sg_text json = {0};
    sg_text_add(&json, "{'%s':[", _i ? "node" : "nodes");
    repeat(&json, "{},", SG_MAX_NODES);
    sg_text_add(&json, "{}]}");
    refused_at_load(&json, "4194305 nodes");
}
END_TEST

static void add_splits(sg_text *json, int count, int outputs) {
    sg_text_add(json, "{'nodes':[" VARIABLE);
    for (int i = 0; i < count; i++)
        sg_text_add(json, ",{'op':'split','name':'s','attrs':{'num_outputs':'%d'},'inputs':[[%d,0]]}",
                    outputs, i);
    sg_text_add(json, "],'heads':[[%d,0]]}", count);
}

START_TEST(too_many_outputs) {
    sg_text json = {0};
    add_splits(&json, _i ? 100000 : 1, SG_MAX_OUTPUTS + !_i);
    refused_at_load(&json, "outputs pass the limit");
}
END_TEST

#define LOOP \
    "{'op':'_foreach','name':'f','inputs':[[%d,0]],'attrs':{'num_outputs':'1','num_out_data':'1'," \
    "'in_data_locs':'[0]','in_state_locs':'[]','remain_locs':'[]'},'subgraphs':["

START_TEST(too_many_outputs_in_nested_graphs) {
    enum { LOOPS = 100 };
    sg_text json = {0};
    sg_text_add(&json, "{'nodes':[" VARIABLE);
    for (int i = 0; i < LOOPS; i++) {
        sg_text_add(&json, "," LOOP, i);
        add_splits(&json, 100, SG_MAX_OUTPUTS);
        sg_text_add(&json, "]}");
    }
    sg_text_add(&json, "],'heads':[[%d,0]]}", LOOPS);
    refused_at_load(&json, "nested graphs' outputs");
}
END_TEST

START_TEST(graphs_that_nest_too_deep) {
    sg_text json = {0};
    for (int i = 0; i <= SG_MAX_NESTING; i++)
        sg_text_add(&json, "{'heads':[[1,0]],'nodes':[" VARIABLE "," LOOP, 0);
    add_splits(&json, 0, 0);
    repeat(&json, "]}]}", SG_MAX_NESTING + 1);
    refused_at_load(&json, "nested deeper");
}
END_TEST

START_TEST(too_many_axes) {
    sg_text json = {0};
    sg_text_add(&json, "{'heads':[[0,0]],'nodes':[{'op':'null','name':'x','attrs':{'__shape__':'(");
    repeat(&json, "1,", 13);
    sg_text_add(&json, ")'}}]}");
    refused_at_load(&json, "rank 13");
}
END_TEST

static void refused_when_planned(sg_text *json, const char *part) {
    sg_model *model;
    sg_session *session;
    ASSERT_OK(load(json, &model));
    ASSERT_OK(sg_session_create(model, NULL, &session));
    ASSERT_FAILS(sg_session_run(session, NULL, 0, NULL, 0, NULL), SG_ERR_LIMIT, part);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_tensor_that_is_too_large) {
    sg_text json = {0};
    sg_text_add(&json,
                "{'heads':[[0,0]],'nodes':[{'op':'_ones','name':'x','attrs':{'shape':'(524288,524289)'}}]}");
    cap_memory(CAP_MEBIBYTES);
    refused_when_planned(&json, "node 'x': shape (524288, 524289) is too large");
}
END_TEST

enum { LAYERS = 65536, NETWORKS = 1000 };

static void add_ones(sg_text *json, int size, const char *further_axes) {
    sg_text_add(json, "{'op':'_ones','name':'x','attrs':{'shape':'(%d%s)'}}", size, further_axes);
}

/* The first node is the data, and the weights and the state follow it. */
static void add_networks(sg_text *json, int count) {
    sg_text_add(json, ",");
    add_ones(json, 4 * LAYERS, "");
    sg_text_add(json, ",");
    add_ones(json, LAYERS, ",1,1");
    for (int i = 0; i < count; i++)
        sg_text_add(json,
                    ",{'op':'RNN','name':'r','inputs':[[%d,0],[1,0],[2,0]],"
                    "'attrs':{'mode':'rnn_relu','state_size':'1','num_layers':'%d'}}",
                    i ? 2 + i : 0, LAYERS);
    sg_text_add(json, "],'heads':[[%d,0]]}", 2 + count);
}

START_TEST(too_many_primitives) {
    sg_text json = {0};
    sg_text_add(&json, "{'nodes':[");
    add_ones(&json, 1, ",1,1");
    add_networks(&json, NETWORKS);
    cap_memory(4096);
    refused_when_planned(&json, "primitives");
}
END_TEST

START_TEST(too_many_primitives_in_nested_graphs) {
    sg_text json = {0};
    sg_text_add(&json, "{'nodes':[");
    add_ones(&json, 1, ",1,1,1");
    for (int i = 0; i < NETWORKS; i++) {
        sg_text_add(&json, "," LOOP "{'nodes':[" VARIABLE, i);
        add_networks(&json, 1);
        sg_text_add(&json, "]}");
    }
    sg_text_add(&json, "],'heads':[[%d,0]]}", NETWORKS);
    cap_memory(4096);
    refused_when_planned(&json, "primitives");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_graph_file_that_is_too_long);
    tcase_add_test(tests, too_many_json_values);
    tcase_add_test(tests, json_that_nests_too_deep);
    tcase_add_loop_test(tests, too_many_nodes, 0, 2);
    tcase_add_loop_test(tests, too_many_outputs, 0, 2);
    tcase_add_test(tests, too_many_outputs_in_nested_graphs);
    tcase_add_test(tests, graphs_that_nest_too_deep);
    tcase_add_test(tests, too_many_axes);
    tcase_add_test(tests, a_tensor_that_is_too_large);
    tcase_add_test(tests, too_many_primitives);
    tcase_add_test(tests, too_many_primitives_in_nested_graphs);
}
