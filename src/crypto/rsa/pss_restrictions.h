/* What an RSA-PSS key may do, by its SubjectPublicKeyInfo (RFC 4055, section 3). */
#pragma once

#include "base/error.h"
#include "crypto/request.h"

/* It neither decodes the key nor allocates, so it can run for each request. */
MUST_USE bool rsa_restrictions_allow(struct span spki, const struct request *request,
                                     struct error *err);
