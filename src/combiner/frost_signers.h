/* Which k nodes make the next attempt at an Ed25519 signature, and for which epoch. */
#pragma once

#include "combiner/frost_attempts.h"

struct frost_choice {
    node_set signers;   /* empty if there are none yet */
    struct id epoch_id; /* zero leaves it to them */
    millis wait_until;  /* with no signers, when it would settle for worse ones; or NEVER */
};

/* Those that have neither failed nor lied. */
node_set frost_usable_nodes(const struct frost_attempts *attempts);
/* Those of them that are not avoided, and have had no setback. */
node_set frost_well_nodes(const struct frost_attempts *attempts);
/* The usable ones that can be chosen only when they have been dialled or have replied. */
node_set frost_awaited_nodes(const struct frost_attempts *attempts);
/* Those that have replied and list only lower epochs than one that has given a signature. */
node_set frost_stale_nodes(const struct frost_attempts *attempts);
/* `widened_at` is when the operation began to ask all nodes, or NEVER. */
struct frost_choice frost_choose(const struct frost_attempts *attempts, millis widened_at);
