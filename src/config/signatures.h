/* Several signatures of one hash: a pin and 64 bytes for each, in the order of the pins. */
#pragma once

#include "crypto/identity.h"

#define SIGNATURE_ROW_LEN (ID_LEN + SIGNATURE_LEN)
/* The admins of two policies. */
#define SIGNATURES_MAX 32

/* Reads a blob of them. The order is strict, so no pin can be counted twice. */
struct span get_signatures(struct reader *in);
/* Appends the list with this identity's signature, which replaces an earlier one of its own. */
MUST_USE bool signatures_add(struct span list, const struct identity *signer, const struct id *hash,
                             struct buffer *out);

size_t signatures_count(struct span list);
struct id signatures_pin(struct span list, size_t at);
MUST_USE bool signatures_verify(struct span list, size_t at, const struct id *hash);
