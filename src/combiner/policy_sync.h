/*
 * Follows the chain of policies, one policy to a message. These requests travel beside those of the
 * operations: they take no room in a link's window, and what comes of them fails no node.
 */
#pragma once

#include "combiner/link_set.h"

/* Asks the node for the next policy, unless it is being asked already or knows no policies. */
void policy_sync_ask(struct link_set *links, unsigned node);
/* The same, at most once a minute on a link, or once a second if `may_have_roster` is set. */
void policy_sync_ask_if_due(struct link_set *links, unsigned node);
/* The nodes whose reply is due, and not long overdue. */
node_set policy_sync_pending(const struct link_set *links);
/* Takes any reply to MESSAGE_POLICY, and asks on for as long as the chain grows. */
bool policy_sync_take(struct link_set *links, unsigned node, struct message *reply,
                      struct error *err);
