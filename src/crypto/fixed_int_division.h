/*
 * Division by a secret, in constant time. GMP's own hides the dividend only. These go bit by bit,
 * which is quick enough for a deal. Operands have one width, and leave its top bit clear.
 */
#ifndef HERMES_CRYPTO_FIXED_INT_DIVISION_H
#define HERMES_CRYPTO_FIXED_INT_DIVISION_H

#include "crypto/fixed_int.h"

/* x = x mod m. */
void wide_remainder(struct wide *x, const struct wide *m);
/* x = lcm(x, y), for positive values whose result fits the width. */
void wide_lcm(struct wide *x, const struct wide *y);

#endif
