#include "crypto/context.h"

#include "crypto/hash.h"
#include "crypto/openssl_random.h"

#include <openssl/crypto.h>
#include <openssl/provider.h>
#include <pthread.h>

static OSSL_LIB_CTX *context;
static bool ready;

static void create_context(void)
{
    context = OSSL_LIB_CTX_new();
    ready = context != NULL && OSSL_PROVIDER_load(context, "default") != NULL &&
            openssl_random_attach(context) != NULL && hash_fetch_all();
}

bool crypto_init_in_host(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return (pthread_once(&once, create_context) == 0 && ready) ||
           FAIL_OPENSSL(err, "load its default provider");
}

bool crypto_init(struct error *err)
{
    return (openssl_random_exclude_engines() || FAIL_OPENSSL(err, "choose its random generator")) &&
           crypto_init_in_host(err);
}

OSSL_LIB_CTX *crypto_context(void)
{
    return context;
}
