/* The files that a server loads, as `check` reads them. */
#pragma once

#include "base/error.h"

/* Fails if the key file is laid out in a way that Hermes reads and OpenSSL does not. */
MUST_USE bool key_file_check_layout(const char *path, struct error *err);
