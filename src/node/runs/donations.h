/*
 * What this node has given to heals since it started. Donors keep the record, because whoever is
 * healed may be a thief. Every donation is logged, so they are rationed to bound the log.
 * See "Healing" in docs/protocols.md.
 */
#pragma once

#include "node/runs/run.h"

/* Fails if the target of this heal has had too many donations lately. */
MUST_USE bool donations_allow(const struct node *node, const struct node_key *key,
                              const struct run *run, struct error *err);
/* Counts, logs and audits a donation. Call it before the donation is sent. */
void donations_record(struct node *node, struct node_key *key, const struct run *run);
/* NULL if there has been none. */
const struct donation_tally *donations_to(const struct node *node, unsigned index);
/* The same as a history note. */
void put_donations(struct buffer *out, const struct node *node, unsigned index);
