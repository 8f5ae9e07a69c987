/*
 * The body of MESSAGE_LINK_KEY. Each end of a link sends its whole state whenever that changes: the
 * dialler in requests, and the other end in replies, of which there may be any number. So one
 * message serves as question, proof, offer and confirmation, and repeating it does no harm.
 */
#pragma once

#include "crypto/identity.h"

/* These numbers travel. */
enum link_verdict {
    LINK_UNDECIDED = 0,
    LINK_ACCEPTED = 1,
    LINK_REFUSED = 2,
};

struct signed_link_key {
    struct id public_key;
    uint8_t signature[SIGNATURE_LEN];
};

struct link_key_state {
    uint64_t era;              /* the version of the policy that turned link keys on, or 0 */
    uint32_t question;         /* how often the sender has asked for a proof */
    uint32_t answer;           /* the last question that it had seen */
    enum link_verdict verdict; /* on the receiver's proof */
    bool wants_renewal;        /* only from the dialler */
    bool cannot_write;
    struct id confirmed; /* only from the dialler: the receiver's key, once stored; else zero */
    uint64_t number;     /* of the current key; the next one's is 1 more */
    unsigned key_count;  /* of its stored keys: none, the current one, or the next one too */
};

struct link_key_message {
    struct link_key_state state;
    struct signed_link_key keys[2];
};

/* Whether it is worth sending after `before`. It is not if a key has only been erased. */
bool link_key_state_adds_to(const struct link_key_state *state,
                            const struct link_key_state *before);
void put_link_key_message(struct buffer *out, const struct link_key_message *message);
void get_link_key_message(struct reader *in, struct link_key_message *message);
