/* The one seeded generator. It also stands in for random_bytes, so one cluster runs at a time. */
#ifndef HERMES_SIM_WORLD_RNG_H
#define HERMES_SIM_WORLD_RNG_H

#include "base/buffer.h"
#include "base/node_set.h"

#include <stddef.h>
#include <stdint.h>

void dice_seed(uint64_t seed);
void dice_fill(void *out, size_t len);
/* 0 if the bound is 0. */
unsigned dice_below(size_t bound);
/* Both ends included. */
unsigned dice_between(unsigned low, unsigned high);
bool dice_per_mille(unsigned chance);
bool dice_one_in(unsigned count);
/* A member, or 0 if there is none. */
unsigned dice_node(node_set set);
node_set dice_subset(node_set set);
/* Cuts the bytes short, or flips one bit. There must be some. */
void dice_garble(struct buffer *bytes);

#endif
