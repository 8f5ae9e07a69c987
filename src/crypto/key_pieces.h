/*
 * A random 32-byte key in pieces, of which any `threshold` give it and fewer tell nothing. It is
 * Shamir's sharing modulo the order of P-256. Holders are numbered from 1, as nodes are.
 */
#pragma once

#include "base/id.h"
#include "base/node_set.h"

MUST_USE bool key_pieces_draw(unsigned threshold, unsigned holders, struct id *key,
                              struct id pieces[static NODE_SLOTS]);
/* Too few pieces, or a wrong one, give a wrong key. False if one is out of range. */
MUST_USE bool key_pieces_join(node_set holders, const struct id pieces[static NODE_SLOTS],
                              struct id *key);
