/* PEM armour around secrets. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the comment, which every PEM reader skips, and then the block. */
MUST_USE bool pem_write(struct buffer *out, const char *comment, const char *label,
                        struct span contents, struct error *err);

enum pem_search {
    PEM_FOUND,
    PEM_ABSENT,
    PEM_DAMAGED,
    PEM_AMBIGUOUS, /* blocks of that label differ; `contents` has the first */
};

/*
 * Fills the empty `contents` from the first whole block with this label, even if mail or an editor
 * has quoted, indented, folded or recoded it.
 */
enum pem_search pem_find(struct span text, const char *label, struct buffer *contents);
MUST_USE bool pem_read(struct span text, const char *label, struct buffer *contents);
bool pem_has_label(struct span text, const char *label);
