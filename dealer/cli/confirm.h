/* Asking the operator before a change. */
#pragma once

#include "dealer/cli/flags.h"

/* True with --yes, or if the next line of standard input says so. */
MUST_USE bool confirm(const struct arguments *arguments, const char *question, struct error *err);
