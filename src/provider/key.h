/* What an EVP_PKEY of this provider holds. */
#pragma once

#include "provider/provider.h"

#include <stdatomic.h>

struct provider_key;

/* Appends a signature made with the settings of a context on the public key, if it has any. */
typedef bool key_signer(struct provider_key *key, EVP_PKEY_CTX *settings, struct span input,
                        struct buffer *signature, struct error *err);

/* All that differs between the kinds of key. The table is in algorithms.h. */
struct key_type {
    const char *name; /* OpenSSL's */
    enum key_file_type file_type;
    const char *private_param;  /* the parameter that an ordinary key keeps its secret in */
    const char *operation_name; /* private, so that no ordinary key is routed to Hermes */
    key_signer *sign;
};

/* Threads share a key. Of one with a combiner, a host can change only how it is written. */
struct provider_key {
    atomic_uint references;
    const struct provider *provider;
    const struct key_type *type;
    int parts;                  /* the OSSL_KEYMGMT_SELECT bits of what it has */
    EVP_PKEY *public_half;      /* in crypto_context(); answers all that needs no secret */
    struct combiner *combiner;  /* NULL in a public key that OpenSSL imported for a comparison */
    struct provider_key *owner; /* in a copy, the key whose combiner it uses */
};

/* An empty key, or NULL. */
struct provider_key *key_new(const struct provider *provider, const struct key_type *type);
/* From the DER of a key file. It needs no network. */
struct provider_key *key_decode(const struct provider *provider, const struct key_type *type,
                                struct span der, struct error *err);
/* The selected parts, with settings of their own. NULL if memory is short. */
struct provider_key *key_copy(struct provider_key *key, int selection);
struct provider_key *key_retain(struct provider_key *key);
void key_release(struct provider_key *key);

/* Tells the host if the key is NULL or empty. */
MUST_USE static inline bool key_require(const struct provider *provider,
                                        const struct provider_key *key)
{
    if (key != NULL && key->public_half != NULL)
        return true;
    return REFUSE(provider, ERROR_ARGUMENT, "no key was given");
}

/* An operation on the public half, begun with a function such as EVP_PKEY_sign_init. */
typedef int mirror_init(EVP_PKEY_CTX *mirror);
EVP_PKEY_CTX *key_mirror(const struct provider *provider, const struct provider_key *key,
                         mirror_init *init);

/* Gives the callback the selected parts, or tells the host why it cannot have the private one. */
int key_export(const struct provider_key *key, int selection, OSSL_CALLBACK *callback,
               void *argument);
/* Queues that explanation and returns 0. */
int key_refuse_private(const struct provider_key *key);

/* The decoder passes a key to keymgmt as the bytes of a pointer. NULL for any other bytes. */
struct provider_key *key_of_reference(const void *reference, size_t len);
