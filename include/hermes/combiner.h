/*
 * Uses a key by asking its nodes. One combiner serves any number of threads, starts none, and may
 * be used on both sides of a fork. It holds no share and returns only results that it has verified.
 */
#pragma once

#include "base/clock.h"
#include "config/key_file.h"
#include "crypto/request.h"

#include <poll.h>

struct combiner;
struct combiner_call;

struct combiner_options {
    millis timeout; /* for a whole operation */
    millis hedge;   /* how long the first nodes have before the others are asked too */
};

#define COMBINER_DEFAULTS ((struct combiner_options){.timeout = 5000, .hedge = 100})

/* Takes over the file's contents, even on failure. It resolves host names but dials nothing. */
struct combiner *combiner_new(struct key_file *file, const struct combiner_options *options,
                              struct error *err);
void combiner_free(struct combiner *combiner);

/* Both last as long as the combiner. The file's roster is the one that it was written with. */
const struct key_file *combiner_key_file(const struct combiner *combiner);
const struct public_key *combiner_public_key(const struct combiner *combiner);

/*
 * Appends the result: a DER ECDSA signature, or the e-th root of what rsa_pad gives. The nodes
 * see a ciphertext only blinded.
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

/* The arguments of one poll(2). */
struct poll_set {
    struct pollfd fds[MAX_NODES];
    nfds_t count;
    int timeout_ms;
};

/* combiner_perform in steps, for a host with its own way to wait. Keep the request's bytes. */
struct combiner_call *combiner_begin(struct combiner *combiner, const struct request *request,
                                     struct error *err);
/* Returns what to poll before the next step, which reads `revents`. NULL once the call is over. */
struct poll_set *combiner_step(struct combiner_call *call);
MUST_USE bool combiner_result(const struct combiner_call *call, struct buffer *result,
                              struct error *err);
/* Cancels the call if it is not over. */
void combiner_call_free(struct combiner_call *call);
