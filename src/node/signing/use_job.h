/*
 * Answers MESSAGE_USE and MESSAGE_USE_AS, on any number of threads. It never waits for an epoch
 * change. See "Requests" and "Tickets" in docs/protocols.md.
 */
#pragma once

#include "crypto/modexp/modexp.h"
#include "node/keyring.h"
#include "node/roles.h"

/* The most requests that are computed together. */
#define USE_JOBS_MAX MODEXP_LANES_MAX

enum use_outcome {
    USE_ANSWERED,
    USE_REFUSED,
    USE_DEFERRED, /* there is no reply yet: give the request to node_receive */
};

/* One request, from use_job_begin to use_job_end. It points into the request's bytes. */
struct use_job {
    struct keyring *ring;
    uint64_t link;
    struct message request;
    struct use_request use;
    const struct signer_ops *signer;
    millis now;
    struct unused_tickets *unused;
    struct buffer newer_roster;
    bool is_roster_of_format_2;
    bool speaks_v1; /* the caller sets it after use_job_begin, if that is so of the peer */
    bool is_parsed;
    bool ok;
    struct error err;

    /* The signer fills these in. */
    struct record *records[ANSWERS_MAX];
    const struct curve *curve;
    struct buffer secrets[ANSWERS_MAX]; /* shares, a presignature or a nonce */
    struct buffer values[ANSWERS_MAX];
    struct buffer held;
    enum frost_status frost_status;
    uint64_t voidings; /* of the key's nonces, when the job began */
    struct use_reply reply;
    bool is_deferred;
    bool wakes_node;

    /* For the audit log, copied while the keyring is locked. */
    struct id peer;
    char peer_name[PEER_NAME_SIZE];
    char client_name[NAME_SIZE];
    char key_name[NAME_SIZE];
    bool is_stranger;
};

extern const struct signer_ops rsa_signer;
extern const struct signer_ops ecdsa_signer;
extern const struct signer_ops ed25519_signer;

/* It verifies no proof: the host does, and then gives the attached pin as `peer`. */
MUST_USE bool use_job_parse(struct message *request, const struct id *peer, struct use_request *use,
                            struct error *err);
/*
 * Checks the request and takes what it needs from the keyring. `use` is the parsed body of the
 * request, or NULL if it is still to be parsed. If the link closes before use_job_end, call
 * keyring_forget_link after that.
 */
void use_job_begin(struct use_job *job, struct keyring *ring, uint64_t link, const struct id *peer,
                   const struct message *request, const struct use_request *use, millis now);
void use_job_compute(const struct keyring *ring, struct use_job *jobs, size_t count);
/* Writes the reply or the refusal, and frees what the job holds. Its `err` stays valid. */
MUST_USE enum use_outcome use_job_end(struct use_job *job, const struct keyring *ring,
                                      struct buffer *reply);
