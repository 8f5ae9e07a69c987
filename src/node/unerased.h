/* For the host, before node_start: shares that an earlier run could not overwrite. */
#ifndef HERMES_NODE_UNERASED_H
#define HERMES_NODE_UNERASED_H

#include "node/node.h"

/*
 * Lists the record's epoch without its share, so that status shows it and the node erases it.
 * False unless it is below the adopted epoch, and so of no other use, and not listed yet.
 */
MUST_USE bool unerased_restore_epoch(struct node *node, struct span record);
/* For any other file. The node reports that it cannot write until try_write succeeds. */
void unerased_note_failure(struct node *node, const struct error *why);

#endif
