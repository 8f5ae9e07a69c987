/*
 * Uses a key by asking its nodes. A combiner stands for one key file, and all those of one cluster
 * share the process's links to it. It serves any number of threads, starts none, and may be used on
 * both sides of a fork. It holds no share and returns only results that it has verified.
 */
#pragma once

#include "base/clock.h"
#include "config/key_file.h"
#include "crypto/request.h"
#include "hermes/event_host.h"

struct combiner;
struct combiner_call;

struct combiner_options {
    millis timeout; /* for a whole operation */
    millis hedge;   /* how long the first nodes have before the others are asked too */
    /* Every operation gets the whole time-out, for a caller that holds up nobody else. */
    bool is_patient;
};

#define COMBINER_DEFAULTS ((struct combiner_options){.timeout = 5000, .hedge = 100})

/* What a combiner keeps of its key file. */
struct key_grant {
    struct id key_id;
    char key_name[NAME_SIZE];
    unsigned rights;
    struct identity identity;
    struct id rejection_secret;
};

/* Frees the file, even on failure. It looks no name up and dials nothing. */
struct combiner *combiner_new(struct key_file *file, const struct combiner_options *options,
                              struct error *err);
/* Its calls must have been freed. */
void combiner_free(struct combiner *combiner);

/* Both last as long as the combiner. */
const struct key_grant *combiner_grant(const struct combiner *combiner);
const struct public_key *combiner_public_key(const struct combiner *combiner);

/*
 * Appends the result: a DER ECDSA signature, an Ed25519 one, or the e-th root of what rsa_pad
 * gives. The nodes see a ciphertext only blinded.
 */
MUST_USE bool combiner_perform(struct combiner *combiner, const struct request *request,
                               struct buffer *result, struct error *err);

/* What each node of the newest roster made of a request. ERROR_NONE means a right answer. */
struct node_check {
    struct roster roster;
    struct error verdict[NODE_SLOTS];
};

/* Like combiner_perform, but asks every node and waits for them all. */
MUST_USE bool combiner_check_nodes(struct combiner *combiner, const struct request *request,
                                   struct node_check *node_check, struct error *err);

/* How a caller that does not block learns that its call needs a step. */
struct combiner_waiter {
    /* The call is over. Any thread may run this, and it must not call the combiner. */
    void (*wake)(void *context);
    void *context;
    /* The event loop that reads the links, or NULL. */
    const struct event_host *host;
    /* Without one: an epoll descriptor, made readable while this call is to read for all calls. */
    int epoll_fd;
};

/* combiner_perform in steps, none of which blocks. */
struct combiner_call *combiner_begin(struct combiner *combiner, const struct request *request,
                                     const struct combiner_waiter *waiter, struct error *err);
/* Takes what has arrived, for this call and for others. True once the call is over. */
bool combiner_step(struct combiner_call *call);
/* The same, but it blocks until the call is over. */
void combiner_wait(struct combiner_call *call);
MUST_USE bool combiner_result(const struct combiner_call *call, struct buffer *result,
                              struct error *err);
/* Cancels the call if it is not over. */
void combiner_call_free(struct combiner_call *call);
