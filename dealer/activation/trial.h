/* Tries an openssl.cnf in a new process, since a process loads its configuration only once. */
#pragma once

#include "base/error.h"

/* Whether Hermes is properly active with that file. If not, the error is that of 'check'. */
MUST_USE bool activation_try(const char *path, struct error *err);
