/* Streams JSON out, so that a large tensor needs no tree. `key` is NULL for an item of a list. */
#ifndef SG_CLI_JSON_H
#define SG_CLI_JSON_H

#include "cli.h"

typedef struct json_writer {
    FILE *stream;
    int depth;
    bool needs_comma;
} json_writer;

/* `bracket` is one of { [ and } ]. Closing the outermost ends the line. */
void json_open(json_writer *json, const char *key, char bracket);
void json_close(json_writer *json, char bracket);
/* NULL is null. */
void json_string(json_writer *json, const char *key, const char *text);
void json_bool(json_writer *json, const char *key, bool value);
void json_integer(json_writer *json, const char *key, int64_t value);
/* NaN and the infinities become the strings "NaN", "Infinity" and "-Infinity". */
void json_real(json_writer *json, const char *key, double value);
/* The members name, shape and dtype. */
void json_fact(json_writer *json, const sg_fact *fact);
/* A flat list, in which every element reads back exactly. */
void json_elements(json_writer *json, const char *key, const sg_tensor *tensor);

#endif
