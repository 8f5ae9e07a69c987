#include "hermes/crypto/context.h"

#include "hermes/crypto/hash.h"

#include <openssl/crypto.h>
#include <openssl/provider.h>
#include <pthread.h>

static OSSL_LIB_CTX *context;
static bool ready;

static void create_context(void)
{
    context = OSSL_LIB_CTX_new();
    ready = context != NULL && OSSL_PROVIDER_load(context, "default") != NULL && hash_fetch_all();
}

bool crypto_init(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return (pthread_once(&once, create_context) == 0 && ready) ||
           FAIL_OPENSSL(err, "load its default provider");
}

OSSL_LIB_CTX *crypto_context(void)
{
    return context;
}
