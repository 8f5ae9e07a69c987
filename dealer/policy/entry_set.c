#include "dealer/policy/entry_set.h"

#include <stdlib.h>

bool entry_set_add(struct table *set, struct span encoded, struct error *err)
{
    struct id digest;
    struct entry *entry = entry_parse(encoded, err);
    if (entry == NULL)
        return false;
    struct listed_entry *row =
        entry_digest(entry, &digest) ? table_find_or_add(set, &digest, sizeof(*row)) : NULL;
    if (row != NULL && row->entry == NULL)
        row->entry = entry;
    else
        free(entry);
    return row != NULL || FAIL_MEMORY(err);
}

bool entry_set_list(const struct table *set, struct manifest *manifest, struct policy_terms *terms,
                    struct error *err)
{
    struct id *digests = calloc(set->count + 1, sizeof(*digests));
    if (digests == NULL)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < set->count; i++)
        digests[i] = ((const struct listed_entry *)set->rows[i])->digest;
    bool ok = manifest_build(manifest, digests, set->count, terms, err);
    free(digests);
    return ok;
}

void entry_set_free(struct table *set)
{
    for (size_t i = 0; i < set->count; i++) {
        free(((struct listed_entry *)set->rows[i])->entry);
        free(set->rows[i]);
    }
    table_free(set);
}
