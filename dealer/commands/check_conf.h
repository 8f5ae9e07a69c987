/* Whether OpenSSL's configuration activates the provider properly, and if not, what is wrong. */
#ifndef HERMES_DEALER_COMMANDS_CHECK_CONF_H
#define HERMES_DEALER_COMMANDS_CHECK_CONF_H

#include "base/error.h"

/* Loads the configuration into OpenSSL's default context, as a server would. */
MUST_USE bool check_openssl_conf(struct error *err);

#endif
