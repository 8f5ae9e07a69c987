/* Test data from the seed HERMES_SEED, or from a new one. The first draw prints the seed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void seed_fill(void *out, size_t len);
/* While this is on, OpenSSL's keys, salts and numbers follow the seed, in every library context. */
void seed_openssl(bool on);
