/* The names that the provider reads from its section of openssl.cnf. */
#pragma once

#define SETTING_TIMEOUT "timeout_ms"
#define SETTING_HEDGE "hedge_ms"
#define SETTING_LOST_JOBS "max_lost_jobs"

#define PROVIDER_SETTINGS SETTING_TIMEOUT, SETTING_HEDGE, SETTING_LOST_JOBS
