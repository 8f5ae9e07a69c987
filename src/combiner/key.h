/* What the core knows of one key file. All threads and link sets share it. */
#pragma once

#include "crypto/ecdsa/verify.h"
#include "hermes/combiner.h"
#include "protocol/use_message.h"

#include <pthread.h>
#include <stdatomic.h>

/* The ECDSA tickets that one operation leaves for a later one. It serves one at a time. */
struct held_tickets {
    struct held_tickets *next;
    unsigned process; /* the link set's, since a child of fork must not use its parent's tickets */
    unsigned uses;
    millis left_at;
    node_set out_of_stock; /* they had no ticket to give */
    struct ticket by_leader[NODE_SLOTS];
};

struct combiner_key {
    struct key_grant grant;
    struct public_key public_key;
    struct ec_verifier verifier; /* if it is an EC key */

    atomic_uint threshold;  /* of the last epoch that gave a result */
    atomic_bool was_used;   /* an operation has ended */
    atomic_bool is_refused; /* a node has denied it, and there has been no result since */
    /* Why the last operation timed out although nodes replied, or ERROR_NONE. */
    _Atomic enum error_code timed_out_for;
    /* An operation has lately succeeded while others waited, so waiting is a sign of load. */
    _Atomic millis in_service_until;

    pthread_mutex_t lock; /* for the rest */
    struct held_tickets *idle_tickets;
    node_set avoided; /* they refused this key file, although other nodes gave a result */
    millis avoided_until;
    millis backoff;
};

/* Never NULL unless memory runs out. */
struct held_tickets *key_take_tickets(struct combiner_key *key, unsigned process);
void key_return_tickets(struct combiner_key *key, struct held_tickets *tickets);
void key_free_tickets(struct combiner_key *key);

/* A node that fails one key file may serve the others well, so this is apart from node_health. */
node_set key_avoided_nodes(struct combiner_key *key, millis now);
void key_note_result(struct combiner_key *key, node_set helped, node_set refused, millis now);
