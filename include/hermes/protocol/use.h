/* The bodies of MESSAGE_USE, by which a combiner asks a node to use its share. */
#ifndef HERMES_PROTOCOL_USE_H
#define HERMES_PROTOCOL_USE_H

#include "hermes/crypto/request.h"
#include "hermes/protocol/epoch.h"

/* The adopted epoch's and the newest one's. */
#define ANSWERS_MAX 2

struct use_request {
    uint64_t roster_generation;
    struct id key_id;
    struct id epoch_id; /* zero leaves the choice to the node */
    struct request request;
};

struct use_reply {
    struct span newer_roster; /* may be empty */
    unsigned answer_count;
    struct {
        struct epoch epoch;
        struct span value;
    } answers[ANSWERS_MAX];
    struct span held; /* put_epoch for each epoch that the node holds, highest first */
};

void put_use_request(struct buffer *out, const struct use_request *use);
void get_use_request(struct reader *in, struct use_request *use);
void put_use_reply(struct buffer *out, const struct use_reply *reply);
void get_use_reply(struct reader *in, struct use_reply *reply);

#endif
