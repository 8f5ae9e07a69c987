/* A node as the command line gives it. */
#ifndef HERMES_DEALER_COMMANDS_NODE_SPEC_H
#define HERMES_DEALER_COMMANDS_NODE_SPEC_H

#include "config/roster.h"

/* NAME=HOST[:PORT]. If the address is optional and left out, `node` keeps the one it has. */
MUST_USE bool node_spec_parse(const char *text, bool address_optional, struct roster_node *node,
                              struct error *err);

#endif
