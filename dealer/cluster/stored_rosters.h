/* Which roster each key file stores, as far as the cluster knows, and whether that will do. */
#pragma once

#include "dealer/cluster/session.h"
#include "protocol/roster_notes.h"

#include <jansson.h>

/* Adds what the nodes have noted, the role file's roster and the one in force. After a poll. */
MUST_USE bool stored_rosters_fetch(struct cluster *cluster, struct roster_notes *notes,
                                   struct error *err);
/*
 * A row for each key file that finds fewer nodes of `after` than its key's threshold, and fewer
 * than of `before` if that is not NULL. A file of an unknown roster is taken to find none, and to
 * be harmed by the loss of any address. The worst come first. NULL without memory.
 */
json_t *stored_rosters_at_risk(const struct cluster *cluster, const struct roster_notes *notes,
                               const struct roster *before, const struct roster *after);
/* Gives the notes, with this change, to the nodes that have stored it. They are only hints. */
void stored_rosters_note_change(struct cluster *cluster, struct roster_notes *notes,
                                const struct roster *after);
/* Tells the nodes that the connected key file has their roster. For a role file it does nothing. */
void stored_rosters_note_update(struct cluster *cluster);

/* The nodes of `present` whose addresses `stored` has too. */
node_set roster_reach(const struct roster *stored, const struct roster *present);
