/* PEM files that people pass around and edit: role files, proposals and descriptions. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The largest of them, a proposal. */
#define ARMOURED_MAX ((size_t)128 << 20)

enum armour_search {
    ARMOUR_FOUND,
    ARMOUR_ABSENT,
    ARMOUR_DAMAGED,
    ARMOUR_AMBIGUOUS, /* blocks of that label differ; `contents` has the first */
};

/* Finds the block even if mail or an editor has quoted, indented, folded or recoded it. */
enum armour_search armour_find(struct span text, const char *label, struct buffer *contents);
/* The same, with an error unless there is just one. `kind` and `maker`, a command, are for that. */
MUST_USE bool armour_open(struct span text, const char *label, const char *kind, const char *maker,
                          struct buffer *contents, struct error *err);
/*
 * Appends the text with `pem` in the place of the label's first block and of Hermes's comment above
 * it. A file that is not ASCII text around such a block is replaced as a whole.
 */
void armour_replace(struct span text, const char *label, struct span pem, struct buffer *out);
