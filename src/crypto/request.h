/* What a combiner asks of a key. See docs/protocols.md, "Requests". */
#pragma once

#include "crypto/hash.h"

/* These numbers travel in requests. Only append. */
enum operation {
    OPERATION_SIGN_PKCS1 = 1,
    OPERATION_SIGN_PSS = 2,
    OPERATION_DECRYPT = 3,
    OPERATION_SIGN_ECDSA = 4,
    OPERATION_SIGN_ED25519 = 5,
};

struct request {
    enum operation operation;
    enum hash hash;      /* signatures */
    enum hash mask_hash; /* PSS */
    struct span salt;    /* PSS */
    struct span input;   /* the digest, the blinded ciphertext, or for Ed25519 the message */
};

/* The verdict on the nodes' answers. A failed allocation must never get a node blamed. */
enum combined {
    COMBINED_OK,
    COMBINED_WRONG,     /* the check ran to its end, and the answers fail it */
    COMBINED_NO_MEMORY, /* the check did not finish; the output buffer may have failed too */
};

void put_request(struct buffer *out, const struct request *request);
/* The spans point into the reader's bytes. */
void get_request(struct reader *in, struct request *request);
/* What the dealer's test operation signs. No known message has this digest. */
struct span trial_digest(void);
