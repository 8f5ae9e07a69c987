/* The provider's section of openssl.cnf. */
#include "config/provider_settings.h"
#include "provider/async.h"
#include "provider/provider.h"

#include <openssl/params.h>

#define WAIT_MAX 600000
#define LOST_JOBS_MAX 1000000000

/* Without a text, `number` keeps its default. */
static bool read_number(const char *text, const char *name, uint64_t max, uint64_t *number,
                        struct error *err)
{
    return text == NULL || number_parse(text, name, 1, max, number, err) ||
           FAIL_IN(err, "in the Hermes section of openssl.cnf");
}

static bool read_wait(const char *text, const char *name, millis *wait, struct error *err)
{
    uint64_t number = (uint64_t)*wait;
    if (!read_number(text, name, WAIT_MAX, &number, err))
        return false;
    *wait = (millis)number;
    return true;
}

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
    if (get_params != NULL && get_params(provider->handle, params) &&
        read_wait(timeout, SETTING_TIMEOUT, &provider->options.timeout, err) &&
        read_wait(hedge, SETTING_HEDGE, &provider->options.hedge, err) &&
        read_number(lost_jobs, SETTING_LOST_JOBS, LOST_JOBS_MAX, &lost_jobs_max, err))
        async_limit_lost_jobs((unsigned)lost_jobs_max);
}
