/* Entries by the digests that manifests list. */
#pragma once

#include "base/table.h"
#include "config/entry.h"
#include "config/manifest.h"

struct listed_entry {
    struct id digest;
    struct entry *entry;
};

/* A set is a table of those, which owns them. This adds a copy, unless the set has one. */
MUST_USE bool entry_set_add(struct table *set, struct span encoded, struct error *err);
/* The manifest that lists the set. It puts the pages' hashes in the terms. */
MUST_USE bool entry_set_list(const struct table *set, struct manifest *manifest,
                             struct policy_terms *terms, struct error *err);
void entry_set_free(struct table *set);
