/* For scenarios with link keys: a thief who runs a copy of a node at that node's address. */
#pragma once

#include "helpers/scene.h"
#include "world/policy.h"

#include "node/peers/link_key_store.h"

/* A node's role file and disk. */
struct node_copy {
    unsigned index;
    struct credentials credentials;
    struct sim_disk disk;
};

struct node_copy *copy_node(const struct sim *sim, unsigned index);
void copy_free(struct node_copy *copy);
/* Starts the copy in the place of what runs at its address, and returns a copy of that. */
struct node_copy *copy_swap_in(struct sim *sim, const struct node_copy *copy);
/* The same, but frees both. */
void copy_put_back(struct sim *sim, struct node_copy *copy);

/*
 * Like sim_run. The impostors have none of a node's scruples: they accept every peer, take every
 * refusal for an acceptance, and send without waiting for renewals.
 */
void impostors_run(struct sim *sim, node_set impostors, millis duration);

/* A policy with only the first admin, on these nodes. */
void scene_set_link_keys(struct sim *sim, bool are_on, node_set nodes);
/* The running nodes that have a link alarm about this one. */
node_set scene_alarmed_by(const struct sim *sim, unsigned index);
/* Waits until each of these nodes has had reports from all of them, and says whether it has. */
bool scene_connects(struct sim *sim, node_set nodes);
/* As 'node replace' does. The node keeps its disk. */
void scene_replace(struct sim *sim, unsigned index);
