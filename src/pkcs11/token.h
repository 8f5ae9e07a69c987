/* A token is one key file, with the certificates beside it. It has a slot to itself. */
#pragma once

#include "config/key_directory.h"
#include "hermes/combiner.h"
#include "pkcs11/mechanism.h"
#include "pkcs11/object.h"

/* The order of a token's objects. */
enum {
    OBJECT_PRIVATE_KEY,
    OBJECT_PUBLIC_KEY,
    OBJECT_FIRST_CERTIFICATE,
};

struct token {
    CK_SLOT_ID slot;
    char label[LABEL_MAX + 1];
    const struct key_type *type;
    struct combiner *combiner;
    const struct public_key *key;
    unsigned rights;
    struct buffer spki;

    struct object *objects;
    size_t object_count;
    CK_OBJECT_HANDLE first_handle; /* no two tokens share a handle */

    /* Only these change, under the lock in state.c. */
    struct token_use {
        CK_ULONG sessions;
        CK_ULONG writing_sessions;
        bool is_logged_in;
    } use;
};

/* NULL if the token has no such object. */
const struct object *token_object(const struct token *token, CK_OBJECT_HANDLE handle);
/* The mechanism's flags, less what the key file may not do. */
CK_FLAGS token_allows(const struct token *token, const struct mechanism *mechanism);
