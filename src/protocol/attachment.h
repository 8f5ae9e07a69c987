/*
 * Names the key file that a MESSAGE_USE_AS is for, and proves that the link's client holds it. See
 * "Shared links" in docs/protocols.md.
 */
#pragma once

#include "base/reader.h"
#include "crypto/identity.h"

/* Every request carries the proof, so a node may forget at any time that it has checked it. */
struct attachment {
    struct id pin;
    bool has_proof; /* the key file that dialled the link needs none */
    uint8_t proof[SIGNATURE_LEN];
};

/* `exporter` is the link's, so the proof fits no other link. */
MUST_USE bool attachment_sign(struct attachment *attachment, const struct identity *identity,
                              const struct id *exporter);
MUST_USE bool attachment_verify(const struct attachment *attachment, const struct id *exporter);

void put_attachment(struct buffer *out, const struct attachment *attachment);
void get_attachment(struct reader *in, struct attachment *attachment);
