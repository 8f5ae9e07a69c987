/* The provider's section of openssl.cnf. */
#include "combiner/settings.h"
#include "config/provider_settings.h"
#include "provider/async.h"
#include "provider/provider.h"

#include <openssl/params.h>

#define LOST_JOBS_MAX 1000000000

void settings_read(struct provider *provider, OSSL_FUNC_core_get_params_fn *get_params)
{
    const char *timeout = NULL;
    const char *hedge = NULL;
    const char *lost_jobs = NULL;
    OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_ptr(SETTING_TIMEOUT, &timeout, 0),
        OSSL_PARAM_utf8_ptr(SETTING_HEDGE, &hedge, 0),
        OSSL_PARAM_utf8_ptr(SETTING_LOST_JOBS, &lost_jobs, 0),
        OSSL_PARAM_END,
    };
    provider->options = COMBINER_DEFAULTS;
    struct error *err = &provider->bad_setting;
    uint64_t lost_jobs_max = ASYNC_LOST_JOBS_DEFAULT;
    if (get_params == NULL || !get_params(provider->handle, params))
        return;
    if (combiner_parse_wait(timeout, SETTING_TIMEOUT, &provider->options.timeout, err) &&
        combiner_parse_wait(hedge, SETTING_HEDGE, &provider->options.hedge, err) &&
        (lost_jobs == NULL ||
         number_parse(lost_jobs, SETTING_LOST_JOBS, 1, LOST_JOBS_MAX, &lost_jobs_max, err)))
        async_limit_lost_jobs((unsigned)lost_jobs_max);
    else
        error_prefix(err, "in the Hermes section of openssl.cnf");
}
