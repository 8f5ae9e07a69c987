/*
 * The bodies of the admin's requests and of their replies. Each get_ function leaves any failure in
 * the reader, and its spans point into the reader's bytes. See "Config" in docs/protocols.md.
 */
#pragma once

#include "protocol/epoch.h"

/* The most keys in one MESSAGE_RESHARE, which is their ids back to back. */
#define PASS_KEYS_MAX 4096

/* MESSAGE_DEAL. An empty share stands for the one that the node has generated. */
struct deal_request {
    struct span record;
    struct span share;
};

/* MESSAGE_PERMIT. A sender may also leave `key_ids` empty, and append them with put_id. */
struct permit_request {
    bool waives_witnesses; /* heals may go ahead with too few witnesses */
    struct span key_ids;
};

/*
 * MESSAGE_GENERATE. An issuer appends the key's nonce with put_id. The reply is a blob of the
 * commitments, empty until they are known.
 */
struct generate_request {
    struct id key_id;
    enum group_id group;
    unsigned threshold;
    bool leads;
};

/* Each key of a MESSAGE_RESHARE gets a reply of its own, unless the whole request is refused. */
struct reshare_reply {
    struct id key_id;
    struct error why;   /* ERROR_NONE on success */
    struct epoch epoch; /* only on success */
};

/* MESSAGE_FETCH. The reply is a blob of the record, empty if the node lacks it. */
struct fetch_request {
    struct id key_id;
    struct id epoch_id;
};

/* MESSAGE_LOCK: whether the caller wants the lock, and in the reply whether it has it. */
void put_lock(struct buffer *out, bool held);
bool get_lock(struct reader *in);
/* MESSAGE_STORE: one signed config entry. */
void put_store_request(struct buffer *out, struct span entry);
struct span get_store_request(struct reader *in);
void put_deal_request(struct buffer *out, const struct deal_request *deal);
void get_deal_request(struct reader *in, struct deal_request *deal);
void put_permit_request(struct buffer *out, const struct permit_request *permit);
void get_permit_request(struct reader *in, struct permit_request *permit);
void put_generate_request(struct buffer *out, const struct generate_request *generate);
void get_generate_request(struct reader *in, struct generate_request *generate);
void put_reshare_reply(struct buffer *out, const struct reshare_reply *reply);
void get_reshare_reply(struct reader *in, struct reshare_reply *reply);
void put_fetch_request(struct buffer *out, const struct fetch_request *fetch);
void get_fetch_request(struct reader *in, struct fetch_request *fetch);
