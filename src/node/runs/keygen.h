/*
 * Generating an EC key among all nodes. Round 1 carries a hash of each member's commitments, so
 * that none can choose its own after seeing the others'. Round 2 carries the commitments and
 * values. The share stays in memory until the admin deals an epoch for it, with an empty share.
 *
 * MESSAGE_GENERATE is the key's id, curve and threshold, and whether this node is to lead. The
 * admin sends it to every node, then has one lead, and repeats it until each reply has the
 * commitments.
 */
#ifndef HERMES_NODE_RUNS_KEYGEN_H
#define HERMES_NODE_RUNS_KEYGEN_H

#include "crypto/ecdsa/sharing.h"
#include "crypto/share_ops.h"
#include "node/node.h"
#include "node/runs/run.h"

/* The one generation that the admin has asked for. Starts as {0}. */
struct keygen {
    link_id admin_link; /* 0 if there is none */
    millis until;
    struct id key_id;
    struct id terms; /* stands in for the hash of a key entry */
    struct ec_generation plan;
    bool started;
    struct error failure;
    struct reshare_result result;
};

extern const struct run_protocol keygen_protocol;

MUST_USE bool keygen_serve(struct node *node, struct inbound_request *call, struct error *err);
/* Empty unless a generation of this key has finished. */
struct span keygen_share(const struct keygen *keygen, const struct id *key_id);
void keygen_tick(struct node *node);
void keygen_forget(struct keygen *keygen);

#endif
