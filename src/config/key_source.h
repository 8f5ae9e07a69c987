/*
 * Whether a key has an original. Released nodes refuse a key entry with one more field, so the last
 * bytes of the key's random id say it. The id is signed, and outlasts every deal and restore.
 */
#pragma once

#include "config/key_entry.h"

enum key_source {
    KEY_SPLIT,
    KEY_GENERATED,
    KEY_UNMARKED, /* an EC key of version 0.1.0, which may be either */
};

/* `random` is a new key's id or, for an issuer's key, the nonce that the id follows from. */
void key_source_mark(struct id *random, enum key_source source);
enum key_source key_source_of(const struct key_entry *key);
