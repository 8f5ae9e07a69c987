/* The provider's section of openssl.cnf. */
#include "hermes/provider/async.h"
#include "hermes/provider/provider.h"

#include <openssl/params.h>

#define WAIT_MAX 600000

static bool read_wait(const char *text, const char *name, millis *wait, struct error *err)
{
    uint64_t number = (uint64_t)*wait;
    if (text != NULL && !number_parse(text, name, 1, WAIT_MAX, &number, err))
        return FAIL_IN(err, "in the Hermes section of openssl.cnf");
    *wait = (millis)number;
    return true;
}

void settings_read(struct provider *provider, OSSL_FUNC_core_get_params_fn *get_params)
{
    const char *timeout = NULL;
    const char *hedge = NULL;
    OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_ptr("timeout_ms", &timeout, 0),
        OSSL_PARAM_utf8_ptr("hedge_ms", &hedge, 0),
        OSSL_PARAM_END,
    };
    provider->options = COMBINER_DEFAULTS;
    provider->options.wait = async_wait;
    if (get_params != NULL && get_params(provider->handle, params) &&
        read_wait(timeout, "timeout_ms", &provider->options.timeout, &provider->bad_setting))
        (void)read_wait(hedge, "hedge_ms", &provider->options.hedge, &provider->bad_setting);
}
