/*
 * Opening a value that 2t + 1 members share with degree t. The t + 1 honest shares fix the
 * polynomial, so requiring that all lie on one leaves the others no room to cheat.
 * See docs/protocols.md, "Presigning".
 */
#pragma once

#include "crypto/ecdsa/scalar.h"

/* Rows of weights for the members' shares, in the order of their indices. */
struct opening {
    const struct curve *curve;
    unsigned members;
    unsigned check_count;
    int64_t checks[MAX_NODES / 2][MAX_NODES]; /* each gives 0 */
    int64_t at_zero[MAX_NODES];               /* gives D times the value */
    struct scalar inverse_denominator;        /* 1 / D */
};

/* It interpolates from `base`, which is t + 1 of the members. */
void opening_init_var(struct opening *opening, const struct curve *curve, node_set members,
                      node_set base);
/* False if the shares lie on no polynomial of degree t. */
MUST_USE bool opening_open(const struct opening *opening, const struct scalar *shares,
                           struct scalar *value);
