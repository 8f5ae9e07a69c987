/* The only source of randomness, in a file of its own so that a simulator can replace it. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Each call enters the kernel, so the process's memory cannot predict the next one. */
MUST_USE bool random_bytes(void *out, size_t len);
/* The same, for draws that decide nothing in a protocol. A simulator leaves these alone. */
MUST_USE bool random_from_kernel(void *out, size_t len);

/* For a failed draw, or for work that only a draw or an allocation can fail. */
#define FAIL_RANDOM(err) FAIL(err, ERROR_INTERNAL, "getrandom failed, or memory ran out")
