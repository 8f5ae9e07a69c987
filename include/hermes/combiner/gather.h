/* An RSA operation: ask k nodes, then the rest, until k answers for one epoch verify. */
#ifndef HERMES_COMBINER_GATHER_H
#define HERMES_COMBINER_GATHER_H

#include "hermes/combiner/exchange.h"

/* With an examination to fill in, it asks every node and waits for them all. */
MUST_USE bool gather_rsa(struct combiner *combiner, const struct request *request,
                         struct buffer *result, struct examination *examination, struct error *err);

#endif
