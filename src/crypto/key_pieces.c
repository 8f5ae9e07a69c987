#include "crypto/key_pieces.h"

#include "crypto/feldman/group.h"

#include <string.h>

bool key_pieces_draw(unsigned threshold, unsigned holders, struct id *key,
                     struct id pieces[static NODE_SLOTS])
{
    const struct group *group = group_of(GROUP_P256);
    struct group_scalar coefficients[MAX_NODES];
    struct group_scalar value;
    bool ok = group != NULL && threshold > 0 && threshold <= holders && holders <= MAX_NODES;
    for (unsigned m = 0; ok && m < threshold; m++)
        ok = group->ops->draw(group, &coefficients[m]);
    for (unsigned i = 0; ok && i <= holders; i++) {
        group_evaluate(group, &value, coefficients, threshold, i);
        memcpy(i == 0 ? key->bytes : pieces[i].bytes, value.bytes, ID_LEN);
    }
    wipe(coefficients, sizeof(coefficients));
    wipe(&value, sizeof(value));
    return ok;
}

bool key_pieces_join(node_set holders, const struct id pieces[static NODE_SLOTS], struct id *key)
{
    const struct group *group = group_of(GROUP_P256);
    struct span values[NODE_SLOTS] = {0};
    struct group_scalar secret;
    FOR_EACH_NODE (i, holders)
        values[i] = SPAN_OF(pieces[i].bytes);
    bool ok = group != NULL && group_interpolate(group, &secret, holders, values);
    if (ok)
        memcpy(key->bytes, secret.bytes, ID_LEN);
    wipe(&secret, sizeof(secret));
    return ok;
}
