#include "protocol/attachment.h"

#include "crypto/hash.h"

static bool hash_claim(const struct id *pin, const struct id *exporter, struct id *hash)
{
    const struct id parts[] = {*pin, *exporter};
    return hash_in_domain("hermes attachment", (struct span){(const void *)parts, sizeof(parts)},
                          hash);
}

bool attachment_sign(struct attachment *attachment, const struct identity *identity,
                     const struct id *exporter)
{
    struct id hash;
    *attachment = (struct attachment){.pin = identity->pin, .has_proof = true};
    return hash_claim(&identity->pin, exporter, &hash) &&
           identity_sign(identity, &hash, attachment->proof);
}

bool attachment_verify(const struct attachment *attachment, const struct id *exporter)
{
    struct id hash;
    return attachment->has_proof && !id_is_zero(exporter) &&
           hash_claim(&attachment->pin, exporter, &hash) &&
           identity_verify(&attachment->pin, &hash, attachment->proof);
}

void put_attachment(struct buffer *out, const struct attachment *attachment)
{
    put_id(out, &attachment->pin);
    put_u8(out, attachment->has_proof);
    if (attachment->has_proof)
        put_span(out, SPAN_OF(attachment->proof));
}

void get_attachment(struct reader *in, struct attachment *attachment)
{
    *attachment = (struct attachment){.pin = get_id(in)};
    attachment->has_proof = get_bool(in);
    if (attachment->has_proof)
        get_bytes(in, attachment->proof, sizeof(attachment->proof));
}
