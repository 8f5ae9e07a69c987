#include "provider/key.h"

#include "crypto/context.h"
#include "provider/legacy.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

struct provider_key *key_new(const struct provider *provider, const struct key_type *type)
{
    struct provider_key *key = calloc(1, sizeof(*key));
    if (key == NULL)
        return NULL;
    atomic_init(&key->references, 1);
    key->provider = provider;
    key->type = type;
    return key;
}

static bool take_public_half(struct provider_key *key, const struct key_entry *entry,
                             struct error *err)
{
    key->public_half = key_entry_to_openssl(entry);
    return (key->public_half != NULL && EVP_PKEY_is_a(key->public_half, key->type->name)) ||
           FAIL(err, ERROR_MALFORMED,
                "the key file is damaged: it holds no %s key; restore it from a good copy",
                key->type->name);
}

struct provider_key *key_decode(const struct provider *provider, const struct key_type *type,
                                struct span der, struct error *err)
{
    if (provider->bad_setting.code != ERROR_NONE) {
        *err = provider->bad_setting;
        return NULL;
    }
    struct key_file file = {0};
    struct provider_key *key = key_new(provider, type);
    if ((key != NULL || FAIL_MEMORY(err)) && key_file_decode(der, &file, err) &&
        take_public_half(key, &file.key, err))
        key->combiner = combiner_new(&file, &provider->options, err);
    else
        key_file_free(&file);

    if (key == NULL || key->combiner == NULL) {
        key_release(key);
        return NULL;
    }
    key->parts = OSSL_KEYMGMT_SELECT_ALL;
    return key;
}

struct provider_key *key_copy(struct provider_key *key, int selection)
{
    struct provider_key *copy = key_new(key->provider, key->type);
    if (copy == NULL || key->public_half == NULL)
        return copy;
    copy->public_half = EVP_PKEY_dup(key->public_half);
    if (copy->public_half == NULL) {
        key_release(copy);
        return NULL;
    }
    copy->parts = key->parts & selection;
    if ((copy->parts & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0) {
        copy->parts = key->parts;
        copy->owner = key_retain(key->owner != NULL ? key->owner : key);
        copy->combiner = key->combiner;
    }
    return copy;
}

struct provider_key *key_retain(struct provider_key *key)
{
    atomic_fetch_add(&key->references, 1);
    return key;
}

static void key_free(struct provider_key *key)
{
    if (key->combiner != NULL && key->owner == NULL) {
        /* Closing a link that the node has dropped sets errno and may queue an error. */
        struct host_call call;
        call_begin(&call, key->provider);
        combiner_free(key->combiner);
        (void)call_end(&call, true);
    }
    EVP_PKEY_free(key->public_half);
    free(key);
}

void key_release(struct provider_key *key)
{
    while (key != NULL && atomic_fetch_sub(&key->references, 1) == 1) {
        struct provider_key *owner = key->owner;
        key_free(key);
        key = owner;
    }
}

EVP_PKEY_CTX *key_mirror(const struct provider *provider, const struct provider_key *key,
                         mirror_init *init)
{
    if (!key_require(provider, key))
        return NULL;
    EVP_PKEY_CTX *mirror = EVP_PKEY_CTX_new_from_pkey(crypto_context(), key->public_half, NULL);
    if (mirror != NULL && init(mirror) > 0)
        return mirror;
    EVP_PKEY_CTX_free(mirror);
    return NULL;
}

int key_refuse_private(const struct provider_key *key)
{
    return REFUSE(key->provider, ERROR_UNSUPPORTED,
                  "the private key of %s cannot be exported: it exists only as shares on the "
                  "nodes; give the key file itself to the program that needs the key",
                  combiner_grant(key->combiner)->key_name);
}

int key_export(const struct provider_key *key, int selection, OSSL_CALLBACK *callback,
               void *argument)
{
    if (key == NULL || key->public_half == NULL)
        return 0;
    /* Given only the public half, another provider would accept the key and then fail to use it. */
    if ((key->parts & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) == 0)
        legacy_note_export(callback);
    else if ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0 && !legacy_is_asking(key, callback))
        return key_refuse_private(key);
    return EVP_PKEY_export(key->public_half, selection, callback, argument);
}

struct provider_key *key_of_reference(const void *reference, size_t len)
{
    void *key = NULL;
    if (reference != NULL && len == sizeof(key))
        memcpy((void *)&key, reference, len);
    return key;
}
