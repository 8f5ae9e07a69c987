/* A node's part in a backup. See docs/custody.md. */
#pragma once

#include "node/state.h"

MUST_USE bool backup_serve(struct node *node, struct inbound_request *call, struct error *err);
