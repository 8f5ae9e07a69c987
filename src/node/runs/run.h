/*
 * A run is one protocol among several nodes, in rounds. This file moves the messages and enforces
 * what all runs share: a mismatch, a duplicate, a failed check or a long silence aborts the run
 * and wipes its secrets. An abort never touches a staged epoch. See "Runs" in docs/protocols.md.
 *
 * MESSAGE_RUN is: the descriptor as a blob, the round, and that round's payload.
 */
#pragma once

#include "node/state.h"

#define ROUND_INVITE 0     /* from an initiator who has no message of round 1 to send */
#define ROUND_GIVEN_UP 255 /* a notice: an error, and who is to blame if anyone is */
#define ROUNDS_MAX 7
/* About twice the largest message of a reshare or heal: 15 commitments and a delta of RSA-8192. */
#define SHARING_PAYLOAD_MAX 32768

struct run {
    LIST_ENTRY(run) in_node;
    struct id id; /* the descriptor's hash */
    struct descriptor descriptor;
    struct buffer encoded;
    const struct run_protocol *protocol;
    unsigned opener; /* whose message made this node join */
    bool begun;
    millis started_at;
    millis heard_at;
    node_set blamed; /* on failure: peers whose messages were bad or never came */
    node_set broken; /* peers that have restarted, or lost their link, since it began */

    unsigned round; /* the one whose messages it is waiting for, from 1 */
    node_set arrived[ROUNDS_MAX + 1];
    struct buffer inbox[ROUNDS_MAX + 1][NODE_SLOTS];

    struct record *record; /* of the descriptor's epoch */
    struct buffer share;
    struct buffer kept[NODE_SLOTS]; /* for the protocol's own use; wiped at the end */
    struct buffer state;            /* likewise */
    bool accepted;
    millis resume_at; /* if not 0, `resume` is called then */
    bool done;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared. The body may remove it. */
#define FOR_EACH_RUN(each, node)                                                                   \
    for (struct run *each = LIST_FIRST(&(node)->runs.active), *next_ = NULL;                       \
         each != NULL && (next_ = LIST_NEXT(each, in_node), true); each = next_)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Why one party gave a run up. */
struct blame {
    unsigned witness;
    node_set blamed;
    bool is_hearsay; /* the only evidence is that they gave up first */
};

struct run_protocol {
    const char *name;
    size_t payload_max; /* payloads wait in memory until their round is complete */
    /*
     * It uses existing links, ends if one breaks, and logs nothing when a new epoch ends it. Only
     * its leader's own message begins it, so that nobody else can use up that leader's limits.
     */
    bool is_frequent;
    bool has_no_key; /* its functions get NULL, and its initiator fills in the key's id and hash */
                     /* Admits the run or not, and sends round 1. */
    bool (*begin)(struct node *node, struct node_key *key, struct run *run, struct error *err);
    /* Who sends this node a message in a round. None, once the rounds are over. */
    node_set (*senders)(const struct node *node, const struct run *run, unsigned round);
    /* All of run->round has arrived. Sets run->done or run->resume_at after the last. */
    bool (*step)(struct node *node, struct node_key *key, struct run *run, struct error *err);
    bool (*resume)(struct node *node, struct node_key *key, struct run *run, struct error *err);
    /* Optional. Tells the initiator who is blamed, before `failed`. */
    void (*blame)(struct node *node, const struct descriptor *descriptor, const struct id *run_id,
                  struct blame blame);
    /* Tells the initiator that its run failed, here or elsewhere. */
    void (*failed)(struct node *node, const struct descriptor *descriptor, const struct id *run_id,
                   const struct error *why);
};

/* Starts a run as its initiator. Fill in the kind, the epoch and the members. */
MUST_USE bool run_launch(struct node *node, struct node_key *key, struct descriptor *descriptor,
                         struct id *run_id, struct error *err);
/* For `begin`: takes the record and a copy of the share of the descriptor's epoch. */
MUST_USE bool run_take_share(const struct node_key *key, struct run *run, struct error *err);
/* Sends a round's payload. This node may be among the receivers. */
void run_send(struct node *node, struct run *run, node_set receivers, unsigned round,
              struct span payload);
void run_spans(const struct buffer buffers[static NODE_SLOTS],
               struct span spans[static NODE_SLOTS]);
/* How many runs of a kind this node is in, for one key or (with NULL) as the initiator of any. */
unsigned run_count(const struct node *node, enum run_kind kind, const struct id *key_id);

struct run *run_find(const struct node *node, const struct id *run_id);
node_set run_missing_senders(const struct node *node, const struct run *run);
void run_peers_broke(struct node *node, node_set peers);

MUST_USE bool run_serve(struct node *node, struct inbound_request *call, struct error *err);
void run_tick(struct node *node);
void runs_free(struct node *node);
