/* What the commands that change the roster share: begin, edit `after`, commit, end. */
#pragma once

#include "dealer/cluster/session.h"
#include "protocol/roster_notes.h"

/* Set the first two and leave the rest zero. */
struct roster_edit {
    const struct arguments *arguments;
    bool is_replacement;
    struct cluster cluster;
    struct roster after;
    struct credentials newcomer; /* written to --out, if it has a role */
    struct buffer advice;        /* lines about keys that will need the admin */
    struct roster_notes notes;
    bool has_warned; /* of the key files that it strands */
    bool is_alone;   /* no node is told */
    bool is_stored;  /* and not just proposed */
};

/*
 * Locks the cluster, and starts `after` as a copy of the newest roster. With --ensure, --out may
 * exist until the commit.
 */
MUST_USE bool roster_edit_begin(struct roster_edit *edit, struct error *err);
/* For --ensure: the roster that the file of --proposal holds, if that still awaits approval. */
bool roster_edit_is_proposed(const struct roster_edit *edit, struct roster *proposed);
/* Makes the newcomer's identity, and sets its pin. */
MUST_USE bool roster_edit_new_identity(struct roster_edit *edit, enum role role, struct id *pin,
                                       struct error *err);
/* Gathers advice about `after`, refuses an unsafe one without --unsafe, and warns of stranding. */
MUST_USE bool roster_edit_check(struct roster_edit *edit, struct error *err);
/* Stores `after` as this entry, and publishes the prepared files. */
MUST_USE bool roster_edit_store(struct roster_edit *edit, const struct entry *entry,
                                struct error *err);
/* Checks and signs `after`, stores or proposes it, and writes --out. */
MUST_USE bool roster_edit_commit(struct roster_edit *edit, struct error *err);
/* After the command's own summary: prints any advice, frees, and gives the exit status. */
int roster_edit_end(struct roster_edit *edit, bool ok);
