/* What an exchange's end means: for the nodes' standing, and for the caller's error message. */
#ifndef HERMES_COMBINER_CONCLUDE_H
#define HERMES_COMBINER_CONCLUDE_H

#include "combiner/operation.h"

/* There is a result. Nodes in neither set did not answer for its epoch. */
void outcome_success(struct exchange *exchange, node_set right, node_set wrong, unsigned threshold);
/* There is none. Picks the commonest cause as the code, and names each node's in the text. */
void outcome_failure(struct exchange *exchange, bool saw_wrong_answer, bool timed_out,
                     struct error *err);
/* After either, what became of each node. */
void outcome_report(const struct exchange *exchange, struct node_check *node_check);

#endif
