/* Errors reach the host through OpenSSL's queue, and in no other way. */
#include "provider/provider.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdarg.h>

/* HAProxy logs the reason without the detail, so each must make sense alone. */
static const OSSL_ITEM reasons[] = {
    {ERROR_INTERNAL, "internal error"},
    {ERROR_MALFORMED, "damaged key file or message"},
    {ERROR_VERSION, "format needs a newer Hermes"},
    {ERROR_FILE, "file cannot be read"},
    {ERROR_ARGUMENT, "invalid argument"},
    {ERROR_UNSUPPORTED, "not supported with a Hermes key"},
    {ERROR_DENIED, "nodes deny this key file the operation"},
    {ERROR_REVOKED, "key file revoked or key deleted"},
    {ERROR_NO_SHARE, "too few nodes hold a share"},
    {ERROR_STARTING, "nodes are still starting"},
    {ERROR_BUSY, "nodes are busy"},
    {ERROR_STORAGE, "node cannot write its state"},
    {ERROR_UNREACHABLE, "too few nodes are reachable"},
    {ERROR_TIMEOUT, "nodes did not answer in time"},
    {ERROR_WRONG_PEER, "peer is not the expected node"},
    {ERROR_WRONG_ANSWER, "nodes gave a wrong answer"},
    {ERROR_CONFLICT, "request conflicts with the cluster's state"},
    {ERROR_PADDING, "decryption failed"},
    {ERROR_NO_STOCK, "too few nodes are well to presign"},
    {ERROR_RATE, "rate limit of the key file reached"},
    {ERROR_NONE, NULL},
};
_Static_assert(COUNT_OF(reasons) == ERROR_CODE_COUNT, "every error code needs a reason string");

const OSSL_ITEM *errors_reasons(void *provider)
{
    (void)provider;
    return reasons;
}

void errors_raise_at(const struct provider *provider, const char *file, int line,
                     const char *function, enum error_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    provider->new_error(provider->handle);
    provider->set_error_debug(provider->handle, file, line, function);
    provider->vset_error(provider->handle, (uint32_t)code, format, args);
    va_end(args);
}

void call_begin(struct host_call *call, const struct provider *provider)
{
    call->provider = provider;
    call->host_errno = errno;
    call->err.code = ERROR_INTERNAL;
    call->err.text[0] = '\0';
    /* An empty queue takes no mark, and then popping empties it again. */
    (void)ERR_set_mark();
}

int call_end_at(struct host_call *call, bool ok, const char *file, int line, const char *function)
{
    (void)ERR_pop_to_mark();
    if (!ok)
        errors_raise_at(call->provider, file, line, function, call->err.code, "%s", call->err.text);
    errno = call->host_errno;
    return ok;
}
