/* Whether OpenSSL's configuration activates the provider properly, and if not, what is wrong. */
#ifndef HERMES_DEALER_ACTIVATION_H
#define HERMES_DEALER_ACTIVATION_H

#include "hermes/base/error.h"

/* Loads the configuration into OpenSSL's default context, as a server would. */
MUST_USE bool activation_check(struct error *err);

#endif
