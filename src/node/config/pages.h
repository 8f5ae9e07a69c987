/* Answers polls and lookups. See "Epochs" and "Lookups" in docs/protocols.md. */
#pragma once

#include "node/state.h"

MUST_USE bool pages_serve_poll(struct node *node, struct inbound_request *call, struct error *err);
MUST_USE bool pages_serve_lookup(struct node *node, struct inbound_request *call,
                                 struct error *err);
