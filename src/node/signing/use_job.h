/* Answers MESSAGE_USE, on any number of threads. It never waits for an epoch change. */
#ifndef HERMES_NODE_SIGNING_USE_JOB_H
#define HERMES_NODE_SIGNING_USE_JOB_H

#include "node/signing/signer.h"
#include "protocol/message.h"

/* The most requests that are computed together. */
#define SERVINGS_MAX 4

/* One request, from service_begin to service_end. It points into the request's bytes. */
struct serving {
    struct message request;
    struct use_request use;
    struct usage usage;
    struct buffer newer_roster;
    bool ok;
    struct error err;

    /* For the audit log, copied while the keyring is locked. */
    struct id peer;
    char peer_name[PEER_NAME_SIZE];
    char client_name[NAME_SIZE];
    char key_name[NAME_SIZE];
    bool is_stranger;
};

/*
 * Checks the request and takes what it needs from the keyring. `use` is the parsed body of the
 * request, or NULL if it is still to be parsed.
 */
void service_begin(struct serving *serving, struct keyring *ring, const struct id *peer,
                   const struct message *request, const struct use_request *use, millis now);
void service_compute(struct serving *servings, size_t count);
/*
 * Writes the reply, or a refusal and returns false. It leaves the reply empty if the request has
 * to wait for presignatures: give that one to node_receive.
 */
MUST_USE bool service_end(struct serving *serving, const struct keyring *ring,
                          struct buffer *reply);

/* All three, for one request. */
MUST_USE bool service_answer(struct keyring *ring, const struct id *peer,
                             const struct message *request, const struct use_request *use,
                             millis now, struct buffer *reply, struct error *err);

#endif
