/* One operation for each key family. With an examination to fill in, it tries every node. */
#ifndef HERMES_COMBINER_GATHER_H
#define HERMES_COMBINER_GATHER_H

#include "combiner/operation.h"

/* Asks k nodes, then the rest, until k answers for one epoch verify. */
MUST_USE bool gather_rsa(struct combiner *combiner, const struct request *request,
                         struct buffer *result, struct node_check *node_check, struct error *err);

MUST_USE bool gather_ecdsa(struct combiner *combiner, const struct request *request,
                           struct buffer *result, struct node_check *node_check, struct error *err);

#endif
