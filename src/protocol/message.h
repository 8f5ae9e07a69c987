/* The header of every message. docs/formats.md lists the bodies. */
#pragma once

#include "base/reader.h"

#define WIRE_FORMAT 1

/* These numbers travel. Only append. */
enum message_type {
    MESSAGE_ROSTER = 1,        /* offer a roster, and get a newer one back */
    MESSAGE_USE = 2,           /* sign or decrypt */
    MESSAGE_POLL = 3,          /* what has changed on this node? */
    MESSAGE_FETCH = 4,         /* an epoch's record */
    MESSAGE_HINT = 5,          /* poll now; not answered */
    MESSAGE_LOCK = 6,          /* keep other admins out */
    MESSAGE_STORE = 7,         /* a config entry */
    MESSAGE_DEAL = 8,          /* a record and a share */
    MESSAGE_HELLO = 9,         /* a node's cookie, and its echo of the receiver's */
    MESSAGE_RESHARE = 10,      /* lead a pass over these keys */
    MESSAGE_PERMIT = 11,       /* the admin lifts a limit, once, for these keys */
    MESSAGE_RUN = 12,          /* one round of a run; not answered */
    MESSAGE_GENERATE = 13,     /* make an EC or Ed25519 key together */
    MESSAGE_HISTORY = 14,      /* whom has this node healed, and who is accused? */
    MESSAGE_POLICY = 15,       /* exchange policies, and then rosters */
    MESSAGE_PROPOSE = 16,      /* a policy that is about to be applied */
    MESSAGE_MANIFEST = 17,     /* ask for a page of a manifest, or bring one */
    MESSAGE_QUORUM = 18,       /* admins give this link their rights */
    MESSAGE_LINK_KEY = 19,     /* prove or renew a link key */
    MESSAGE_BACKUP = 20,       /* shares, encrypted for the admins */
    MESSAGE_USE_AS = 21,       /* sign or decrypt, for a key file that shares the link */
    MESSAGE_LOOKUP = 22,       /* a poll for a few names and subjects */
    MESSAGE_ROSTER_NOTES = 23, /* which rosters do key files store? */
    MESSAGE_UPDATED = 24,      /* the caller's key file has this roster */
    MESSAGE_TYPE_COUNT
};

enum message_kind {
    KIND_REQUEST = 0,
    KIND_REPLY = 1,
    KIND_REFUSAL = 2, /* a reply whose body is an error code and a text */
};

/* A reply repeats the request's type and tag, so requests can be pipelined. */
struct message {
    enum message_type type;
    enum message_kind kind;
    uint32_t tag;
    struct reader body;
};

/* Fills in the type and tag as far as it can even on failure, so that a refusal can cite them. */
MUST_USE bool message_parse(struct span bytes, struct message *message, struct error *err);
void put_request_header(struct buffer *out, enum message_type type, uint32_t tag);
void put_reply_header(struct buffer *out, const struct message *request);
/* Replaces whatever `out` held. */
void put_refusal(struct buffer *out, const struct message *request, const struct error *why);
/* True for a reply. For a refusal, false with the peer's reason. */
MUST_USE bool message_is_granted(struct message *reply, struct error *err);
/* reader_done, with an error. */
MUST_USE bool message_done(const struct message *message, struct error *err);

void put_error(struct buffer *out, const struct error *error);
void get_error(struct reader *in, struct error *error);
