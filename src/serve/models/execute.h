/* Takes inference requests from their bodies to their replies. */
#ifndef SG_SERVE_MODELS_EXECUTE_H
#define SG_SERVE_MODELS_EXECUTE_H

#include "serve/models/model.h"
#include "serve/protocol/body.h"

/* One thread at a time: a loop's, until the pool takes it, and again once it is handed back. */
typedef struct task {
    served_model *model;
    request_body body;
    bool parsed;
    infer_request request;
    int64_t rows;       /* that it would add to a batch; 0 if it runs alone */
    uint64_t shape_key; /* never 0 */
    reply reply;
    double queued_at;
    const char *_Atomic abandoned; /* why it is not to be run any further; any thread may set it */
    struct task *next;
    void (*hand_back)(struct task *done); /* called by a worker */
} task;

/* False if that gave the reply. */
bool task_parse(task *t);
void task_release(task *t);

/* Gives the reply of an abandoned task. False for any other. */
bool task_give_up(task *t);
/* Whether some task of the list is not abandoned. */
bool task_any_wanted(const task *first);

/* Gives the reply, unless the run takes longer than `seconds` or than the server allows. */
bool execute_within(task *t, instance *s, double seconds);
/* Gives the replies of a list of tasks that share a run, or of a single one. */
void execute(task *first, instance *s);

#endif
