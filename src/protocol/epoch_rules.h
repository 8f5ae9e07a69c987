/*
 * The rules that keep a key from being lost. They uphold one invariant: the highest epoch that any
 * honest node has adopted is on the disks of k honest nodes, unless more than Q - k of its holders
 * lied or lost it. They stand alone so that the simulator can weaken each and show what it is for.
 * See "Epochs" and "Healing" in docs/protocols.md.
 */
#pragma once

#include "protocol/epoch.h"

/* What one poll says of an epoch. */
struct support {
    node_set holders;
    node_set adopters;
};

/*
 * Q = max(min(l, 2k - 1), l - k + 1). The first term leaves k honest holders when Q - k lie or
 * lose their disks. The second leaves fewer than k nodes with the epoch before.
 */
unsigned rule_quorum(unsigned nodes, unsigned threshold);
/* When Q of the epoch's nodes hold it. Claims that it is adopted do not count. */
bool rule_adopts(const struct epoch *epoch, struct support support);
/* Only epochs below the adopted one. */
bool rule_erases(const struct epoch *held, const struct epoch *adopted);
/*
 * Whether a node may ask to be healed, given the other nodes' support. Where a heal can leak it
 * takes 2k - 2 holders, or k that have also adopted: either way enough honest nodes range-checked
 * the reshare to bound the missing share. The admin can waive that, but never the k donors.
 */
bool rule_heals(const struct epoch *epoch, struct support support, bool waived);

/* Over two years of reshares at 5 s. */
#define EPOCHS_SKIPPED_MAX (UINT64_C(1) << 24)
/* Only a liar's skips take a number this high, so from here on they are short. */
#define EPOCH_NUMBER_HIGH (UINT64_C(1) << 40)
/* A skip in each of a deal's 2^32 reshares then uses a quarter of the numbers. */
#define EPOCHS_SKIPPED_WHEN_HIGH (UINT64_C(1) << 14)
/* More than all those reshares, for each of the admin's waivers. */
#define EPOCHS_SKIPPED_PER_WAIVER (UINT64_C(1) << 36)

/* The highest number that a reshare may skip to. It keeps a liar from using up the numbers. */
uint64_t rule_skip_limit(uint64_t adopted, uint16_t waivers);
/* Whether a reshare of `parent` may take a number that outranks `adopted`. */
bool rule_may_overtake(const struct epoch *parent, const struct epoch *adopted);
/* The fewest members of a reshare past stranded nodes whose epoch those nodes may then heal. */
unsigned rule_overtaking_members(const struct epoch *parent, bool waived);
