/*
 * What tells which roster a key file stores: the addresses of past rosters, when each was in force,
 * and which key files were updated. Notes are unsigned, so they only ever lead to warnings.
 */
#pragma once

#include "base/table.h"
#include "config/roster.h"

#define PAST_ROSTERS_MAX 64

/* `since` and `until` compare with the generations of grants. */
struct past_roster {
    uint64_t generation;
    uint64_t since;
    uint64_t until; /* 0 if its end was not noted */
    unsigned count;
    struct id addresses[MAX_NODES]; /* hashed */
};

struct file_update {
    struct id pin;
    uint64_t generation; /* of the roster that was written into the file */
};

/* Starts as {0}. */
struct roster_notes {
    struct past_roster *rosters; /* oldest first */
    unsigned count;
    struct table updates;
};

typedef bool update_filter(const void *context, const struct id *pin);

/* Of a roster that is noted already, the later times count. A full list loses its oldest. */
MUST_USE bool roster_notes_add(struct roster_notes *notes, const struct roster *roster,
                               uint64_t since, uint64_t until);
/* A full table takes no new pin. */
MUST_USE bool roster_notes_add_update(struct roster_notes *notes, const struct id *pin,
                                      uint64_t generation);
/* Drops the updates that `keeps` refuses. */
void roster_notes_prune(struct roster_notes *notes, update_filter *keeps, const void *context);
void roster_notes_free(struct roster_notes *notes);

/* With the updates that `shows` accepts. */
void put_roster_notes(struct buffer *out, const struct roster_notes *notes, update_filter *shows,
                      const void *context);
/* Fills the empty `notes`, or leaves them so. Drops what is about a roster above `newest`. */
MUST_USE bool roster_notes_decode(struct roster_notes *notes, struct span encoded, uint64_t newest,
                                  struct error *err);
/* Adds what both `a` and `b` say, with the lower of their numbers. They may be the same. */
MUST_USE bool roster_notes_add_common(struct roster_notes *notes, const struct roster_notes *a,
                                      const struct roster_notes *b);

/*
 * The roster in the key file of this pin and grant, or NULL if the file is older than every noted
 * one. If the notes have a gap there, it is the last before it. In both cases `is_certain` is
 * false.
 */
const struct past_roster *roster_notes_find(const struct roster_notes *notes, const struct id *pin,
                                            uint64_t granted, bool *is_certain);
MUST_USE bool past_roster_of(const struct roster *roster, struct past_roster *past);
/*
 * The nodes of `present` that a holder of the past roster can dial. Their pins do not matter, since
 * a client takes a signed roster from anyone. `hashed` is past_roster_of(present).
 */
node_set past_roster_reach(const struct past_roster *past, const struct roster *present,
                           const struct past_roster *hashed);
