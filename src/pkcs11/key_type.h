/* All that differs between the kinds of key. Each is one row of the table in key_type.c. */
#pragma once

#include "pkcs11/object.h"
#include "pkcs11/task.h"

struct key_type {
    CK_KEY_TYPE id;
    const struct mechanism *mechanisms; /* up to one without flags */
    CK_FLAGS mechanism_flags;           /* those that describe the keys */
    size_t input_max;                   /* of a mechanism that does not hash */

    /* Adds the attributes that the public and the private key share. */
    void (*describe)(const struct public_key *key, struct object *object);
    /* Appends the bytes whose SHA-1 is the objects' id. */
    void (*put_identity)(const struct public_key *key, struct buffer *out);
    const CK_ATTRIBUTE_TYPE *secrets; /* what the private key has elsewhere, up to CKA_CLASS */

    size_t (*signature_len)(const struct public_key *key);
    /* Reads the mechanism's parameter. NULL if none has any. */
    CK_RV (*configure)(struct task *task, struct span parameter);
    /* `input` is hashed already, if the mechanism does that. These append what they make. */
    CK_RV (*sign)(const struct task *task, struct span input, struct buffer *signature);
    CK_RV (*verify)(const struct task *task, struct span input, struct span signature);
    CK_RV (*decrypt)(const struct task *task, struct span ciphertext, struct buffer *message);
};

extern const struct key_type key_type_rsa;
extern const struct key_type key_type_rsa_pss;
extern const struct key_type key_type_ec;
extern const struct key_type key_type_ed25519;

/* NULL for a type that the module lacks. */
const struct key_type *key_type_of(enum key_file_type type);
/* Whether any type of key has this mechanism. */
bool key_types_have(CK_MECHANISM_TYPE type);
/* What `verify` returns for the verdict on a signature. */
CK_RV code_of_verdict(enum combined verdict);
