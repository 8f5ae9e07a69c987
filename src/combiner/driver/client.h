/*
 * What a process has of one cluster, for all its key files: the roster, the nodes' health and a few
 * lanes of links. Call these from inside the fork gate.
 *
 * A key file vouches for its own policy, and nobody can check it against another file's. So that a
 * forged file cannot lead the others astray, files of different policies start with a client each.
 * Clients merge once the nodes have brought them to the same policy.
 */
#pragma once

#include "combiner/driver/lane.h"

struct client;

/* Finds or makes the client for this file. */
struct client *client_join(const struct key_file *file, const struct combiner_options *options,
                           struct error *err);
/* The last key file to leave closes the links. */
void client_leave(struct client *client);
/* Gives the call to a lane. False when memory runs out. */
MUST_USE bool client_submit(struct client *client, struct combiner_call *call);
/* For a child of fork: closes its copy of every client's descriptors. It is async-signal-safe. */
void clients_disown(void);
