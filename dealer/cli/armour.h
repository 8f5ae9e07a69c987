/* PEM files that people pass around and edit: role files, proposals and descriptions. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The largest of them, a proposal. */
#define ARMOURED_MAX ((size_t)128 << 20)

/* pem_find, with an error unless there is just one. `kind` and `maker`, a command, are for that. */
MUST_USE bool armour_open(struct span text, const char *label, const char *kind, const char *maker,
                          struct buffer *contents, struct error *err);
/*
 * Appends the text with the block of `pem` in the place of each that has the contents `old`, in the
 * same encoding, indentation and line ends. All else stays. False if there is no such block.
 */
bool armour_replace_block(struct span text, struct span old, struct span pem, struct buffer *out);
/* The same for the label's first block. */
bool armour_replace(struct span text, const char *label, struct span pem, struct buffer *out);
/* Appends the contents of the first block, whatever its label. */
void armour_contents(struct span pem, struct buffer *contents);
