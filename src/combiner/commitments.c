#include "combiner/commitments.h"

#include <stdlib.h>

/* More than can be in use on a link at once. */
#define PER_KEY_MAX 256

struct key_commitments {
    struct id key_id;
    struct buffer stack;
};

void commitments_add(struct commitments *all, const struct id *key_id,
                     const struct frost_commitment *commitment)
{
    struct key_commitments *key = table_find_or_add(&all->by_key, key_id, sizeof(*key));
    if (key == NULL || key->stack.len >= PER_KEY_MAX * sizeof(*commitment))
        return;
    put_bytes(&key->stack, commitment, sizeof(*commitment));
    if (key->stack.failed)
        buffer_free(&key->stack);
}

bool commitments_has(const struct commitments *all, const struct id *key_id)
{
    const struct key_commitments *key = table_find(&all->by_key, key_id);
    return key != NULL && key->stack.len > 0;
}

struct frost_commitment commitments_take(struct commitments *all, const struct id *key_id)
{
    struct key_commitments *key = table_find(&all->by_key, key_id);
    size_t rest = key->stack.len - sizeof(struct frost_commitment);
    const struct frost_commitment top = *(struct frost_commitment *)(key->stack.data + rest);
    buffer_truncate(&key->stack, rest);
    return top;
}

void commitments_free(struct commitments *all)
{
    for (size_t i = 0; i < all->by_key.count; i++) {
        struct key_commitments *key = all->by_key.rows[i];
        buffer_free(&key->stack);
        free(key);
    }
    table_free(&all->by_key);
}
