/* Where hermes-pkcs11.so is, and whether p11-kit knows of it. */
#pragma once

#include "dealer/cli/flags.h"

#include <limits.h>

/* --module, or the one that was built or installed with this program, or p11-kit's. */
MUST_USE bool pkcs11_find(const struct arguments *arguments, char path[static PATH_MAX],
                          struct error *err);
/* Fails unless p11-kit's system-wide configuration names this very file. */
MUST_USE bool pkcs11_check_registered(const char *module, struct error *err);
