/* What the config's signed entries have in common. See docs/protocols.md, "Config". */
#pragma once

#include "crypto/identity.h"

#define ENTRY_FORMAT 1
#define ENTRY_MAX 12288

/* These numbers are stored. Only append. */
enum entry_kind {
    ENTRY_ROSTER = 1,    /* subject: zero */
    ENTRY_KEY = 2,       /* subject: the key's random id */
    ENTRY_CLIENT = 3,    /* subject: the key file's pin */
    ENTRY_TOMBSTONE = 4, /* subject: a key's or a client's */
};

/* Immutable, and one allocation: release it with free(). */
struct entry {
    struct id subject;
    enum entry_kind kind;
    uint64_t generation;
    struct id hash;
    struct span body;
    struct span encoded;
    uint8_t storage[];
};

/* Consumes `body`. */
struct entry *entry_sign(const struct identity *admin, enum entry_kind kind,
                         const struct id *subject, uint64_t generation, struct buffer *body,
                         struct error *err);
/* Checks the admin's signature. */
struct entry *entry_verify(struct span encoded, const struct id *admin, struct error *err);
/* Does not check the signature: for bytes verified before, or to compare with entry_beats. */
struct entry *entry_parse(struct span encoded, struct error *err);
MUST_USE bool entry_is_signed_by(const struct entry *entry, const struct id *admin,
                                 struct error *err);
/* Of two entries with one subject: a tombstone wins, then the higher generation, then hash. */
bool entry_beats(const struct entry *challenger, const struct entry *holder);
