/*
 * Signing with a presignature: signer i answers r and s_i = m u_i + v_i, and s is the sum.
 * See docs/protocols.md, "Tickets".
 */
#pragma once

#include "base/buffer.h"
#include "base/node_set.h"
#include "crypto/ecdsa/verify.h"

#define PRESIGNATURE_MAX_LEN (3 * SCALAR_MAX_LEN)

static inline size_t presignature_len(const struct curve *curve)
{
    return 3 * curve->len;
}

/* Answering one presignature twice gives away the key, so remove it from the stock first. */
MUST_USE bool ecdsa_answer(const struct curve *curve, struct span presignature, struct span digest,
                           struct buffer *answer);
/* Appends the DER signature that the signers' answers make, if it verifies. */
MUST_USE enum combined ecdsa_combine_var(struct ec_verifier *verifier, struct span digest,
                                         node_set signers,
                                         const struct span answers[static NODE_SLOTS],
                                         struct buffer *signature);
