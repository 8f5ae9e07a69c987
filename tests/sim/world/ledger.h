/*
 * What the disks say, read without the nodes' help. It checks that the highest epoch which an
 * honest node has ever adopted is on the disks of k honest nodes, unless more than Q - k lied or
 * lost it.
 */
#pragma once

#include "protocol/epoch_record.h"

/* How the failure starts when that invariant breaks. */
#define LEDGER_KEY_LOST "the key is lost"

struct sim;

struct ledger_epoch {
    struct ledger_epoch *older;
    struct record *record;
    node_set holders; /* they have a valid share that would survive any power cut */
    node_set adopters;
    node_set lost; /* they had it on a disk that was wiped or restored */
    bool adopted;  /* ever, by an honest node */
};

struct ledger {
    struct ledger_epoch *newest; /* every epoch that has been on a disk */
    node_set liars;              /* a test that makes a node lie names it here */
};

/* NULL before the first adoption. */
const struct ledger_epoch *ledger_adopted(const struct sim *sim, const struct id *key_id);
/* Whether every epoch that may still matter can spare this node's disk. */
bool ledger_can_spare(struct sim *sim, unsigned index);
/* Q - k */
unsigned ledger_tolerance(unsigned nodes, unsigned threshold);

/* For sim.c. */
void ledger_check(struct sim *sim);
void ledger_note_loss(struct sim *sim, unsigned index);
void ledger_free(struct ledger *ledger);
