/*
 * The tickets that one ECDSA operation has sent to their signers, and what came of them. A late
 * attempt stays open beside newer ones, since the network may simply be slow.
 */
#pragma once

#include "combiner/operation.h"

/* No two open attempts wait for the same node, so silent nodes cannot use up the slots. */
#define ATTEMPTS_MAX MAX_NODES

struct attempt {
    struct ticket ticket; /* void if the slot is free */
    unsigned leader;
    unsigned supplier; /* the one signer that may be asked for the next ticket */
    millis started;
    bool late;
    node_set answered;
    struct buffer answers[NODE_SLOTS];
};

/* Set the first three fields and leave the rest zero. */
struct attempts {
    struct key_operation *op;
    struct span digest;
    struct held_tickets *tickets;

    struct attempt slot[ATTEMPTS_MAX];
    struct attempt *awaited[NODE_SLOTS];
    node_set ticket_only;  /* were last asked for a ticket and nothing else */
    node_set avoided;      /* not wanted as signers, for now */
    node_set ever_avoided; /* became avoided at some point of this operation */
    node_set right;        /* took part in a signature that verified */
    node_set wrong;        /* took part in one that did not */
    node_set last_wrong;
    node_set lost_once; /* said that a presignature was gone */
    node_set fresh;     /* the ticket held from them came during this operation */
    unsigned supplier;  /* was last asked for a ticket along with its answer */
    millis supplier_asked_at;
    unsigned wrong_count;
    bool out_of_memory; /* then no verdict on an answer can be trusted */
};

/* Uses up the ticket held from this leader. False if too many attempts are open. */
bool attempts_start(struct attempts *attempts, unsigned leader);
/* Asks the signers that are ready. Returns when an attempt will next be late, or NEVER. */
millis attempts_advance(struct attempts *attempts);
/* True while signers that have refused for the rate may yet be asked to lend a use. */
bool attempts_may_borrow(const struct attempts *attempts);
/* The signers for whom an attempt is waiting. */
node_set attempts_waiting_for(const struct attempts *attempts);
void attempts_take_reply(struct attempts *attempts, unsigned node, struct span redeemed);
/* The nodes that have not failed and are not avoided. */
node_set attempts_well_nodes(const struct attempts *attempts);
/* The leaders whose held ticket has only these signers. */
node_set attempts_tickets_within(const struct attempts *attempts, node_set signers);
/* The signers of held tickets that are not in the roster. */
node_set attempts_unknown_signers(const struct attempts *attempts);
void attempts_ask_for_ticket(struct attempts *attempts, unsigned leader);
void attempts_free(struct attempts *attempts);
