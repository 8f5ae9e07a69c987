#include "crypto/key_pieces.h"

#include "crypto/ecdsa/scalar.h"

#include <string.h>

static bool scalar_to_id(const struct curve *curve, const struct scalar *value, struct id *id)
{
    struct buffer bytes = {0};
    put_scalar(&bytes, curve, value);
    bool ok = !bytes.failed;
    if (ok)
        memcpy(id->bytes, bytes.data, ID_LEN);
    buffer_free(&bytes);
    return ok;
}

/* Horner's rule, since scalar_evaluate takes only eight coefficients. */
static bool evaluate(const struct curve *curve, const struct scalar *coefficients, unsigned count,
                     unsigned at, struct id *result)
{
    const struct scalar point = {{at}};
    struct scalar value = {0};
    for (unsigned m = count; m-- > 0;) {
        scalar_multiply(curve, &value, &value, &point);
        scalar_add(curve, &value, &value, &coefficients[m]);
    }
    bool ok = scalar_to_id(curve, &value, result);
    wipe(&value, sizeof(value));
    return ok;
}

bool key_pieces_draw(unsigned threshold, unsigned holders, struct id *key,
                     struct id pieces[static NODE_SLOTS])
{
    const struct curve *curve = curve_of(CURVE_P256);
    struct scalar_source source = {0};
    struct scalar coefficients[MAX_NODES];
    if (curve == NULL || threshold == 0 || threshold > holders || holders > MAX_NODES)
        return false;
    for (unsigned m = 0; m < threshold; m++)
        scalar_draw(&source, curve, &coefficients[m]);
    bool ok = !source.failed && evaluate(curve, coefficients, threshold, 0, key);
    for (unsigned i = 1; ok && i <= holders; i++)
        ok = evaluate(curve, coefficients, threshold, i, &pieces[i]);
    wipe(&source, sizeof(source));
    wipe(coefficients, sizeof(coefficients));
    return ok;
}

bool key_pieces_join(node_set holders, const struct id pieces[static NODE_SLOTS], struct id *key)
{
    const struct curve *curve = curve_of(CURVE_P256);
    struct span values[NODE_SLOTS] = {0};
    struct scalar secret;
    FOR_EACH_NODE (i, holders)
        values[i] = SPAN_OF(pieces[i].bytes);
    bool ok = curve != NULL && scalar_interpolate(curve, &secret, holders, values) &&
              scalar_to_id(curve, &secret, key);
    wipe(&secret, sizeof(secret));
    return ok;
}
