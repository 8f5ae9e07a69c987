/*
 * Refuses an address that is well formed but cannot be meant. This is only for what an operator
 * types: a roster that is signed already must load whatever it holds.
 */
#pragma once

#include "config/names.h"

enum address_use {
    ADDRESS_TO_DIAL,
    ADDRESS_TO_LISTEN_ON, /* may be 0.0.0.0 or [::] */
};

MUST_USE bool typed_address_parse(const char *text, enum address_use use, struct host_port *out,
                                  struct error *err);
