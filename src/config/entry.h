/*
 * What the config's signed entries have in common. See docs/protocols.md, "Config". The first admin
 * signs format 1, and from the first policy on every entry has format 2.
 */
#pragma once

#include "config/names.h"
#include "config/signatures.h"

#define ENTRY_FORMAT 1
#define ENTRY_FORMAT_POLICY 2
#define ENTRY_MAX 12288

/* These numbers are stored. Only append. */
enum entry_kind {
    ENTRY_ROSTER = 1,    /* subject: zero */
    ENTRY_KEY = 2,       /* subject: the key's id */
    ENTRY_CLIENT = 3,    /* subject: client_subject, or in format 1 the key file's pin */
    ENTRY_TOMBSTONE = 4, /* subject: a key's or a client's */
};

/* These numbers are stored. Only append. */
enum signer {
    SIGNER_FIRST_ADMIN = 0, /* format 1 */
    SIGNER_QUORUM = 1,
    SIGNER_ADMIN = 2, /* any one, for a revocation */
    SIGNER_ISSUER = 3,
};

/* The issuer that a key belongs to. Empty, with a zero nonce, if there is none. */
struct key_owner {
    char name[NAME_SIZE];
    struct id nonce;
};

struct entry_origin {
    enum signer signer;
    struct id policy; /* that a quorum signed under; otherwise zero */
    struct key_owner owner;
};

/* Immutable, and one allocation: release it with free(). */
struct entry {
    struct id subject;
    enum entry_kind kind;
    uint64_t generation;
    struct id key_id; /* these two are zero in format 1, and where they do not apply */
    struct id pin;
    struct entry_origin origin;
    struct id content_hash; /* what is signed */
    struct id hash;         /* in format 2 it covers the signatures too */
    struct span body;
    struct span signatures; /* in format 1, just the first admin's 64 bytes */
    struct span encoded;
    uint8_t storage[];
};

/* So that no signer can name the client of a key that is not its own. */
MUST_USE bool client_subject(const struct id *key_id, const struct id *pin, struct id *subject);
MUST_USE bool owned_key_id(const struct key_owner *owner, struct id *key_id);

/* In format 1. Consumes `body`. */
struct entry *entry_sign(const struct identity *admin, enum entry_kind kind,
                         const struct id *subject, uint64_t generation, struct buffer *body,
                         struct error *err);
/* In format 2, unsigned, from the kind, generation, key_id, pin, origin and body of `fields`. */
struct entry *entry_draft(const struct entry *fields, struct error *err);
/* A copy of an entry of format 2, with one more signature. */
struct entry *entry_add_signature(const struct entry *entry, const struct identity *signer,
                                  struct error *err);
/* Checks no signature; authority.h does. */
struct entry *entry_parse(struct span encoded, struct error *err);
/*
 * For manifests. It is of the whole encoding, except that of a tombstone of format 2 it covers only
 * what is ended. Otherwise a departing signer could replace a listed tombstone by an unlisted one.
 */
MUST_USE bool entry_digest(const struct entry *entry, struct id *digest);

/* Of two entries with one subject: a tombstone wins, then the higher generation, then hash. */
bool entry_beats(const struct entry *challenger, const struct entry *holder);
