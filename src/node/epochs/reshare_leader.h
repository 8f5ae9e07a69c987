/*
 * A leader's part in resharing. A pass has one job for each key that was asked for, and runs a few
 * at a time. Calls made during a pass share the next one. The leader decides nothing that a member
 * does not check, and learns of success as any node does: by adopting.
 * See "Passes" in docs/protocols.md.
 */
#pragma once

#include "node/runs/run.h"

extern const struct run_protocol reshare_protocol;

MUST_USE bool pass_serve(struct node *node, struct inbound_request *call, struct error *err);
void pass_tick(struct node *node);
void passes_free(struct passes *passes);
