/* What the commands that change the roster share: begin, edit `after`, commit, free. */
#ifndef HERMES_DEALER_CHANGES_ROSTER_EDIT_H
#define HERMES_DEALER_CHANGES_ROSTER_EDIT_H

#include "dealer/cluster/session.h"

/* Set `arguments` and leave the rest zero. */
struct roster_edit {
    const struct arguments *arguments;
    struct cluster cluster;
    struct roster after;
    struct credentials newcomer; /* written to --out, if it has a role */
    struct buffer advice;        /* lines about keys that will need the admin */
};

/* Locks the cluster, and starts `after` as a copy of the newest roster. */
MUST_USE bool roster_edit_begin(struct roster_edit *edit, struct error *err);
/* The node's index, or 0 with an error. */
unsigned roster_edit_find(const struct roster_edit *edit, const char *name, struct error *err);
/* Makes the newcomer's identity, and sets its pin. */
MUST_USE bool roster_edit_enrol(struct roster_edit *edit, enum role role, struct id *pin,
                                struct error *err);
/* Refuses an unsafe roster without --unsafe. Otherwise stores it and writes --out. */
MUST_USE bool roster_edit_commit(struct roster_edit *edit, struct error *err);
/* After the command's own summary. */
void roster_edit_print_advice(const struct roster_edit *edit);
void roster_edit_free(struct roster_edit *edit);

#endif
