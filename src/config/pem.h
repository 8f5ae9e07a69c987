/* PEM armour around secrets. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the comment, which every PEM reader skips, and then the block. */
MUST_USE bool pem_write(struct buffer *out, const char *comment, const char *label,
                        struct span contents, struct error *err);
/* Appends the contents of the first block with this label. */
MUST_USE bool pem_read(struct span text, const char *label, struct buffer *contents);
bool pem_has_label(struct span text, const char *label);
