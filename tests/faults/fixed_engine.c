/* An OpenSSL engine whose random bytes are all 0x5a, for an openssl.cnf to make the default. */
#undef OPENSSL_NO_DEPRECATED
#define OPENSSL_SUPPRESS_DEPRECATED

#include <openssl/opensslconf.h>
#include <string.h>

#ifndef OPENSSL_NO_ENGINE
#include <openssl/engine.h>

static int fill(unsigned char *out, int len)
{
    memset(out, 0x5a, (size_t)len);
    return 1;
}

static int install(ENGINE *engine, const char *id)
{
    static const RAND_METHOD method = {.bytes = fill, .pseudorand = fill};
    (void)id;
    return ENGINE_set_id(engine, "fixed") && ENGINE_set_name(engine, "Fixed bytes") &&
           ENGINE_set_RAND(engine, &method);
}

IMPLEMENT_DYNAMIC_BIND_FN(install)
IMPLEMENT_DYNAMIC_CHECK_FN()
#endif
