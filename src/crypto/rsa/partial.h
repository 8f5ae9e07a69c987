/* A node's answer, x^share modulo n, in constant time. See docs/protocols.md, "RSA sharing". */
#pragma once

#include "crypto/rsa/key.h"

/* x^share, for 0 < x < n. */
struct partial {
    const struct rsa_key *key;
    struct span share;
    struct span x;
    struct buffer *answer; /* it is appended here, or this buffer fails */
    bool is_short;         /* only if the key has a short form; see short_form.h */
};

/* The fewest answers that are quicker together than one by one, and the most. Or else both 0. */
struct batch_size {
    unsigned fewest;
    unsigned most;
};

struct batch_size rsa_batch_size(void);

/*
 * It may reorder them, to compute several at once. OpenSSL's time depends on the exponent's length
 * in limbs, which is why every share carries an offset that keeps its top limb non-zero.
 */
void rsa_raise_all(struct partial *partials, size_t count);
