/* Whether OpenSSL's configuration activates the provider properly, and if not, what is wrong. */
#pragma once

#include "base/error.h"

/* Loads the configuration into OpenSSL's default context, as a server would. */
MUST_USE bool check_openssl_conf(struct error *err);
