#include "config/signatures.h"

#include <string.h>

size_t signatures_count(struct span list)
{
    return list.len / SIGNATURE_ROW_LEN;
}

struct id signatures_pin(struct span list, size_t at)
{
    struct id pin;
    memcpy(pin.bytes, list.data + at * SIGNATURE_ROW_LEN, ID_LEN);
    return pin;
}

bool signatures_verify(struct span list, size_t at, const struct id *hash)
{
    struct id pin = signatures_pin(list, at);
    return identity_verify(&pin, hash, list.data + at * SIGNATURE_ROW_LEN + ID_LEN);
}

struct span get_signatures(struct reader *in)
{
    struct span list = get_blob(in);
    reader_require(in,
                   list.len % SIGNATURE_ROW_LEN == 0 && signatures_count(list) <= SIGNATURES_MAX);
    for (size_t at = SIGNATURE_ROW_LEN; !in->failed && at < list.len; at += SIGNATURE_ROW_LEN)
        reader_require(in, memcmp(list.data + at - SIGNATURE_ROW_LEN, list.data + at, ID_LEN) < 0);
    return in->failed ? NO_BYTES : list;
}

static void put_rows_on_one_side(struct buffer *out, struct span list, const struct id *pin,
                                 bool above)
{
    for (size_t at = 0; at < list.len; at += SIGNATURE_ROW_LEN) {
        int order = memcmp(list.data + at, pin->bytes, ID_LEN);
        if (above ? order > 0 : order < 0)
            put_bytes(out, list.data + at, SIGNATURE_ROW_LEN);
    }
}

bool signatures_add(struct span list, const struct identity *signer, const struct id *hash,
                    struct buffer *out)
{
    put_rows_on_one_side(out, list, &signer->pin, false);
    put_id(out, &signer->pin);
    uint8_t *signature = buffer_extend(out, SIGNATURE_LEN);
    bool ok = signature != NULL && identity_sign(signer, hash, signature);
    put_rows_on_one_side(out, list, &signer->pin, true);
    return ok && !out->failed;
}
