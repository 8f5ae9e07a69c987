/* A roster and its admin, with no network. */
#pragma once

#include "config/roster.h"

struct identity new_identity(void);
/* Node i is "n<i>" at "vm<i>.example:7411", with the pin id_of(i). */
struct roster roster_of(node_set nodes, uint64_t generation);
struct entry *signed_roster(const struct identity *admin, node_set nodes, uint64_t generation);
