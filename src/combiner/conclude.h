/* The end of an operation: updates the nodes' health, and words the caller's error. */
#pragma once

#include "combiner/operation.h"

/* There is a result. Nodes in neither set did not answer for its epoch. */
void conclude_success(struct key_operation *op, node_set right, node_set wrong, unsigned threshold);
/* There is none. Picks the commonest cause as the code, and names each node's in the text. */
void conclude_failure(struct key_operation *op, bool saw_wrong_answer, struct error *err);
/* After either, what became of each node. */
void conclude_check(const struct key_operation *op, struct node_check *node_check);
