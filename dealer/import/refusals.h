/* What import says of a key in any format. Each sets the error and returns false. */
#pragma once

#include "base/error.h"

static inline bool fail_for_damage(struct error *err)
{
    return FAIL(err, ERROR_MALFORMED, "the private key is damaged; restore it from a good copy");
}

static inline bool fail_for_cut(struct error *err)
{
    return FAIL(err, ERROR_MALFORMED, "the key is cut off; copy all of it again");
}

static inline bool fail_for_passphrase(struct error *err)
{
    return FAIL(err, ERROR_ARGUMENT, "the passphrase is wrong; give the right one with --passin");
}

static inline bool fail_for_type(const char *name, struct error *err)
{
    return FAIL(err, ERROR_UNSUPPORTED, "unsupported key type %s; use an RSA, EC or Ed25519 key",
                name);
}
