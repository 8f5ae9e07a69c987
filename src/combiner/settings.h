/* The combiner's options, as operators write them. */
#pragma once

#include "hermes/combiner.h"

#define TIMEOUT_VARIABLE "HERMES_TIMEOUT_MS"
#define HEDGE_VARIABLE "HERMES_HEDGE_MS"

/* Without a text, `wait` keeps its value. `name` is for the message. */
MUST_USE bool combiner_parse_wait(const char *text, const char *name, millis *wait,
                                  struct error *err);
/* For hermes-pkcs11.so, whose hosts have no common place for a module's settings. */
MUST_USE bool combiner_options_of_environment(struct combiner_options *options, struct error *err);
