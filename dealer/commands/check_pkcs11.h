/* The path that a PKCS#11 program takes. The module cannot say why it fails, so this does. */
#pragma once

#include "dealer/cli/flags.h"

/* Whether the module would see this key file. */
bool is_in_key_directory(const char *path);
MUST_USE bool check_pkcs11(const struct arguments *arguments, const char *path, struct error *err);
