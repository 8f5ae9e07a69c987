/* What `split` and `keygen` share: delivering a new key, making its first client, and a test. */
#pragma once

#include "config/key_file.h"
#include "dealer/cluster/deal.h"

/* Set `arguments` and leave the rest zero. */
struct new_key {
    const struct arguments *arguments;
    struct cluster cluster;
    const struct survey_item *existing; /* with --ensure, the key that has the name already */
    struct deal deal;
    struct key_file file;
    struct entry *client;
};

/* Locks the cluster, and checks that the name is free, or else sets `existing`. */
MUST_USE bool new_key_begin(struct new_key *new_key, struct error *err);
/* For an `existing` key, which the command has compared with the one that it would make. */
MUST_USE bool new_key_keep(const struct new_key *new_key, bool is_same, const char *difference,
                           struct error *err);
/* Call it once `deal` is prepared. `verb` starts the summary. */
MUST_USE bool new_key_finish(struct new_key *new_key, const char *verb, struct error *err);
void new_key_free(struct new_key *new_key);
