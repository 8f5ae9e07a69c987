/*
 * For each certificate that it receives, OpenSSL 3.0 matches every decoder against every key type,
 * which costs more than the handshake's arithmetic. A reshare dials all links anew, so links get a
 * provider that forwards to the default one and lists only the key types that they use.
 * It lists only their ciphers too, since a new process would otherwise set up every one.
 */
#include "link/narrow_context.h"

#include "crypto/context.h"
#include "crypto/openssl_random.h"

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/params.h>
#include <openssl/provider.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define PROVIDER_NAME "hermes-links"

static OSSL_LIB_CTX *context;
static OSSL_PROVIDER *whole;
static OSSL_ALGORITHM *key_types;
static OSSL_ALGORITHM *decoders;
static OSSL_ALGORITHM *ciphers;

/* Aliases are separated by colons, in an order that OpenSSL does not promise. */
static bool has_alias(const char *names, const char *alias)
{
    for (size_t len = 0; *names != '\0'; names += len + (names[len] == ':')) {
        len = strcspn(names, ":");
        if (len == strlen(alias) && memcmp(names, alias, len) == 0)
            return true;
    }
    return false;
}

/* "DER" names the decoders that unwrap a key of any type. */
static bool is_needed(const char *names)
{
    static const char *const needed[] = {"ED25519", "X25519", "DER", "AES-256-GCM",
                                         "ChaCha20-Poly1305"};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (has_alias(names, needed[i]))
            return true;
    }
    return false;
}

static OSSL_ALGORITHM *select_needed(int operation)
{
    int no_cache = 0;
    const OSSL_ALGORITHM *all = OSSL_PROVIDER_query_operation(whole, operation, &no_cache);
    size_t count = 0;
    while (all != NULL && all[count].algorithm_names != NULL)
        count++;
    OSSL_ALGORITHM *needed = calloc(count + 1, sizeof(*needed));
    for (size_t from = 0, to = 0; needed != NULL && from < count; from++) {
        if (is_needed(all[from].algorithm_names))
            needed[to++] = all[from];
    }
    return needed;
}

static const OSSL_ALGORITHM *query_operation(void *provider, int operation, int *no_cache)
{
    (void)provider;
    *no_cache = 0;
    if (operation == OSSL_OP_KEYMGMT)
        return key_types;
    if (operation == OSSL_OP_DECODER)
        return decoders;
    if (operation == OSSL_OP_CIPHER)
        return ciphers;
    return OSSL_PROVIDER_query_operation(whole, operation, no_cache);
}

struct listener {
    OSSL_CALLBACK *take;
    void *argument;
};

/* libssl would look for the key type of each other group, and build an error on finding none. */
static int offer_group(const OSSL_PARAM group[], void *argument)
{
    const struct listener *listener = argument;
    const OSSL_PARAM *key_type = OSSL_PARAM_locate_const(group, OSSL_CAPABILITY_TLS_GROUP_ALG);
    const char *name = NULL;
    if (OSSL_PARAM_get_utf8_string_ptr(key_type, &name) && !is_needed(name))
        return 1;
    return listener->take(group, listener->argument);
}

static int get_capabilities(void *provider, const char *capability, OSSL_CALLBACK *take,
                            void *argument)
{
    (void)provider;
    return OSSL_PROVIDER_get_capabilities(whole, capability, offer_group,
                                          &(struct listener){take, argument});
}

static int start_provider(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in,
                          const OSSL_DISPATCH **out, void **provider)
{
    static const OSSL_DISPATCH functions[] = {
        {OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query_operation},
        {OSSL_FUNC_PROVIDER_GET_CAPABILITIES, (void (*)(void))get_capabilities},
        {0, NULL},
    };
    (void)core;
    (void)in;
    *out = functions;
    *provider = OSSL_PROVIDER_get0_provider_ctx(whole);
    return 1;
}

static void create_context(void)
{
    whole = OSSL_PROVIDER_load(crypto_context(), "default");
    if (whole == NULL)
        return;
    key_types = select_needed(OSSL_OP_KEYMGMT);
    decoders = select_needed(OSSL_OP_DECODER);
    ciphers = select_needed(OSSL_OP_CIPHER);
    OSSL_LIB_CTX *made =
        key_types != NULL && decoders != NULL && ciphers != NULL ? OSSL_LIB_CTX_new() : NULL;
    if (made != NULL && OSSL_PROVIDER_add_builtin(made, PROVIDER_NAME, start_provider) &&
        OSSL_PROVIDER_load(made, PROVIDER_NAME) != NULL && openssl_random_attach(made) != NULL)
        context = made;
    else
        OSSL_LIB_CTX_free(made);
}

OSSL_LIB_CTX *narrow_context(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* From 3.2 OpenSSL caches that search, and 4.0 cannot set up TLS in the narrow context. */
    if (OPENSSL_version_major() > 3 || OPENSSL_version_minor() >= 2)
        return crypto_context();
    return pthread_once(&once, create_context) == 0 ? context : NULL;
}
