/* A signature operation of any key type. Functions with a `context` are for OpenSSL's tables. */
#pragma once

#include "provider/job_resource.h"
#include "provider/key.h"

struct signature {
    const struct provider *provider;
    struct provider_key *key;
    EVP_PKEY_CTX *mirror; /* NULL for a key type that has no settings */
    EVP_MD_CTX *message;  /* NULL unless the provider hashes the message */
    struct job_resource resource;
};

void *signature_new(void *provider, const char *query);
void signature_free(void *context);
void *signature_duplicate(void *context);

/* A NULL key means the same key again. Without `init` there is no mirror. */
int signature_begin(struct signature *signature, struct provider_key *key, mirror_init *init);
/* The input is a digest, or the message if the key type signs that. */
int signature_sign(void *context, unsigned char *out, size_t *out_len, size_t room,
                   const unsigned char *input, size_t input_len);
