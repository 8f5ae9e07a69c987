/* A cluster's public description: its id, its policies and its roster. */
#pragma once

#include "config/role_file.h"

#define DESCRIPTION_LABEL "HERMES CLUSTER"

MUST_USE bool description_encode(const struct credentials *credentials, struct buffer *pem,
                                 struct error *err);
/* Gives credentials with no role and no identity. Free them even after a failure. */
MUST_USE bool description_decode(struct span text, struct credentials *credentials,
                                 struct error *err);
