/* The one seeded generator. It also stands in for random_bytes, so one cluster runs at a time. */
#pragma once

#include "base/buffer.h"
#include "base/node_set.h"

#include <stddef.h>
#include <stdint.h>

void rng_seed(uint64_t seed);
void rng_fill(void *out, size_t len);
/* 0 if the bound is 0. */
unsigned rng_below(size_t bound);
/* Both ends included. */
unsigned rng_between(unsigned low, unsigned high);
bool rng_per_mille(unsigned chance);
bool rng_one_in(unsigned count);
/* A member, or 0 if there is none. */
unsigned rng_node(node_set set);
node_set rng_subset(node_set set);
/* Cuts the bytes short, or flips one bit. There must be some. */
void rng_garble(struct buffer *bytes);
