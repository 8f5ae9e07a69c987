/*
 * What this node has given to heals since it started. Donors keep the record, because whoever is
 * healed may be a thief. Every donation is logged, so it is the donations that are rationed.
 */
#ifndef HERMES_NODE_RUNS_DONATIONS_H
#define HERMES_NODE_RUNS_DONATIONS_H

#include "node/runs/run.h"

/* To one node. The record follows its name, so it outlasts 'node replace'. */
struct donation_tally {
    char recipient[NAME_SIZE];
    uint64_t count;
    millis last_at;
    char last_key[NAME_SIZE];
    millis paid_until[HEAL_OPENER_COUNT];
};

/* Fails if the target of this heal has had too many donations lately. */
MUST_USE bool donations_allow(const struct node *node, const struct node_key *key,
                              const struct run *run, struct error *err);
/* Counts, logs and audits a donation. Call it before the donation is sent. */
void donations_record(struct node *node, struct node_key *key, const struct run *run);
/* NULL if there has been none. */
const struct donation_tally *donations_to(const struct node *node, unsigned index);
/* The same as a history note. */
void put_donations(struct buffer *out, const struct node *node, unsigned index);
/* Of the last one. */
millis donations_age(const struct node *node, const struct donation_tally *donations);

#endif
