/* What a fuzz target provides, and what all of them share. A finding is an abort. */
#pragma once

#include "world/actors.h"

/* True if the product accepted the input. The same input always takes the same course. */
bool fuzz_one(struct span input);
/* Makes valid inputs, and passes each to fuzz_seed. */
void fuzz_make_seeds(void);
/* The driver's. It keeps a copy and frees the input. */
void fuzz_seed(struct buffer *input);

enum fuzz_key {
    KEY_T_RSA,
    KEY_D_RSA,
    KEY_EC,
    KEY_ED25519,
    KEY_KIND_COUNT
};

/* Three nodes that hold sim->keys[0]. The keys, ids and cookies are the same every time. */
struct sim *fuzz_cluster(enum fuzz_key kind);
/* The first admin gives node 1 notes on the roster and on the first key's client. */
void fuzz_give_notes(struct sim *sim);
/* Aborts if the simulator saw a rule broken. */
void fuzz_cluster_free(struct sim *sim);
/* Aborts unless the error has a code and a text. */
void fuzz_check_error(const struct error *err);
/* Signs anew whatever looks like a config entry, so that its contents get read. */
void fuzz_sign_entries(struct buffer *bytes, const struct identity *admin);
/* Appends a file of these contents, with its entries signed and its checksum right. */
void fuzz_seal(struct buffer *file, struct span contents, const struct identity *admin);

/*
 * Changes to live traffic. Raw input could never guess the cookies, hashes and commitments that
 * carry a conversation past its first message.
 */
enum edit_kind {
    EDIT_FLIP,
    EDIT_OVERWRITE,
    EDIT_INSERT,
    EDIT_REMOVE,
    EDIT_REPLACE_REST,
    EDIT_DELAY,
    EDIT_REPEAT,
    EDIT_DROP,
    EDIT_KIND_COUNT
};

/* Starts as {reader_of(input)}. */
struct edits {
    struct reader script;
    unsigned passed; /* messages since the last edit */
};

struct delivery {
    unsigned copies;
    millis delay;
};

/* For seeds: a few edits that change nothing yet, this many messages apart. */
void put_idle_edits(struct buffer *script, unsigned gap);
/* For a seed that must fail: the next messages are all cut short. */
void put_ruinous_edits(struct buffer *script);
struct delivery edits_apply(struct edits *edits, struct buffer *message);
