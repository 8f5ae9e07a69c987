/*
 * The bodies of MESSAGE_USE. A MESSAGE_USE_AS has an attachment before the request, and one more
 * byte after the reply. See "Requests" and "Tickets" in docs/protocols.md.
 */
#pragma once

#include "crypto/request.h"
#include "protocol/epoch.h"
#include "protocol/frost_message.h"
#include "protocol/message.h"

/* The adopted epoch's and the newest one's. */
#define ANSWERS_MAX 2
#define TICKET_TAG_LEN 16
/* A node that can presign holds a request for a ticket this long before it refuses it. */
#define TICKET_WAIT 200

/* Names one presignature. It is void if `signers` is empty. */
struct ticket {
    node_set signers; /* for the combiner; a signer goes by its own batch */
    struct id batch;
    unsigned position;
    uint8_t tag[TICKET_TAG_LEN]; /* random, so that no client can guess and burn another's ticket */
};

struct use_request {
    uint64_t roster_generation;
    struct id key_id;
    struct id epoch_id; /* zero leaves the choice to the node */
    struct request request;
    node_set accused; /* they gave this combiner wrong answers */

    /* ECDSA only. With a void ticket it only asks for one, and waits if the stock is empty. */
    struct ticket ticket;
    bool wants_ticket;
    node_set avoid; /* as signers of that ticket */

    struct frost_request frost; /* Ed25519 only */

    bool is_attached; /* not sent: a node sets it if the request came with a proof */
};

struct use_reply {
    struct span newer_roster; /* may be empty */
    unsigned answer_count;
    struct {
        struct epoch epoch;
        struct span value;
    } answers[ANSWERS_MAX];
    struct span held; /* put_epoch for each epoch that the node holds, highest first */
    bool is_short;    /* the T-RSA answers have the short form; only in a MESSAGE_USE_AS */

    /* ECDSA's r and s_i, which are empty if the presignature is gone, or a frost_reply. */
    struct span redeemed;
    struct ticket ticket; /* ECDSA only */
};

/* Whether it is a request of either type. */
bool message_is_use(const struct message *message);
void put_use_request(struct buffer *out, const struct use_request *use);
void get_use_request(struct reader *in, struct use_request *use);
void put_use_reply(struct buffer *out, const struct use_reply *reply);
void get_use_reply(struct reader *in, struct use_reply *reply);
/* For the reply to a request of either type. */
void put_use_reply_to(struct buffer *out, enum message_type type, const struct use_reply *reply);
void get_use_reply_to(struct reader *in, enum message_type type, struct use_reply *reply);
