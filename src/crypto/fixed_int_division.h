/*
 * Division by a secret, in constant time. GMP's own hides the dividend only. These go bit by bit,
 * which is quick enough for a deal. Operands have one width, and leave its top bit clear.
 */
#ifndef HERMES_CRYPTO_FIXED_INT_DIVISION_H
#define HERMES_CRYPTO_FIXED_INT_DIVISION_H

#include "crypto/fixed_int.h"

/* x = x mod m. */
void fixed_int_remainder(struct fixed_int *x, const struct fixed_int *m);
/* x = lcm(x, y), for positive values whose result fits the width. */
void fixed_int_lcm(struct fixed_int *x, const struct fixed_int *y);

#endif
