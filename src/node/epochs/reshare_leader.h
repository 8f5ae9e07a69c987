/*
 * A leader's part in resharing. A pass has one job for each key that was asked for, and runs a few
 * at a time. Calls made during a pass share the next one. The leader decides nothing that a member
 * does not check, and learns of success as any node does: by adopting.
 */
#ifndef HERMES_NODE_EPOCHS_RESHARE_LEADER_H
#define HERMES_NODE_EPOCHS_RESHARE_LEADER_H

#include "node/epochs/disputes.h"
#include "node/node.h"
#include "node/runs/run.h"
#include "protocol/admin_message.h"

#define PASS_CALLERS_MAX 64
#define PASS_WINDOW 8

struct job;

struct pass {
    struct table jobs; /* those not finished, by key id */
    struct {
        link_id link;
        uint32_t tag;
    } callers[PASS_CALLERS_MAX];
    unsigned caller_count;
    struct disputes disputes; /* so that one cheat costs a pass one failure, not one for each key */
};

struct passes {
    struct pass current;
    struct pass next;
    struct job *running[PASS_WINDOW];
    millis next_own_pass_at;
};

struct inbound_request;

MUST_USE bool pass_serve(struct node *node, struct inbound_request *call, struct error *err);
void pass_note_blame(struct node *node, const struct descriptor *descriptor,
                     const struct id *run_id, struct blame blame);
void pass_run_failed(struct node *node, const struct descriptor *descriptor,
                     const struct id *run_id, const struct error *why);
void pass_tick(struct node *node);
void passes_free(struct passes *passes);

#endif
