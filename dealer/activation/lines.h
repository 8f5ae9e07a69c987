/* The lines that activate Hermes after those of the system's openssl.cnf. */
#pragma once

#include "dealer/activation/conf.h"

/* They leave in force all that `system` sets, and end in the provider's section. */
MUST_USE bool activation_put_lines(const CONF *system, const char *module, struct buffer *out,
                                   struct error *err);
void activation_put_include(const char *path, struct buffer *out);
