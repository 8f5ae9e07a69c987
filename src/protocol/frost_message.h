/* What a request to use an Ed25519 key adds, and its reply. See "Ed25519" in docs/protocols.md. */
#pragma once

#include "base/reader.h"
#include "crypto/ed25519/frost.h"

/* Every request gets a commitment. With no signers it asks for no signature. */
struct frost_request {
    struct frost_list list;
    bool wants_record; /* of the epoch that the request names */
};

/*
 * These numbers travel. Only append. They are no refusals, because the combiner needs the rest of
 * the reply to try again.
 */
enum frost_status {
    FROST_DONE = 0,
    FROST_NONCE_GONE = 1,
    FROST_WRONG_EPOCH = 2, /* it lacks the epoch, or the signers are not k of that epoch's nodes */
    FROST_BAD_POINT = 3,
    FROST_STATUS_COUNT
};

/* A signer's R and z_i are the one answer of the use_reply around this. */
struct frost_reply {
    enum frost_status status;
    struct frost_commitment next;
    struct span record; /* empty unless it was wanted and is held */
};

void put_frost_request(struct buffer *out, const struct frost_request *request);
/* The list points into the reader's bytes. */
void get_frost_request(struct reader *in, struct frost_request *request);
void put_frost_reply(struct buffer *out, const struct frost_reply *reply);
MUST_USE bool frost_reply_decode(struct frost_reply *reply, struct span bytes);
