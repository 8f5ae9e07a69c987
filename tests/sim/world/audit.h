/*
 * What presignatures must never do, checked without the nodes' help: be answered twice by one
 * node, share an r, be answered by more than their k signers, or pile up. With each of k signers
 * answering once, no r can be completed for two digests. No Ed25519 nonce may answer twice either.
 */
#pragma once

#include "protocol/use_message.h"

/* How the failures start. */
#define AUDIT_ANSWERED_TWICE "a presignature is answered twice"
#define AUDIT_R_REPEATS "an r repeats"
#define AUDIT_PILES_UP "presigning piles up"

/* What a member may hold for one leader. Not the product's constants, which are on trial. */
#define AUDIT_BATCHES_PER_KEY_MAX 256
#define AUDIT_STOCK_BYTES_MAX (4 << 20)
#define AUDIT_RUNS_MAX 32
#define AUDIT_IN_FLIGHT_MAX 1024

struct sim;
struct sim_host;

struct audit {
    struct spent_r *newest[256]; /* by the last byte of r */
    unsigned answers;
};

/* For network.c: a node's own reply to a client, before any liar rewrites it. */
void audit_answer(struct sim_host *host, struct span request, struct span reply);
/* For sim.c. */
void audit_bounds(struct sim_host *host);
void audit_free(struct audit *audit);
