/* The roster: who the nodes are, where they listen, and the pin of the cron identity. */
#pragma once

#include "base/node_set.h"
#include "config/entry.h"
#include "config/names.h"

#define NAME_LIST_SIZE (MAX_NODES * (NAME_SIZE + 2))

struct roster_node {
    char name[NAME_SIZE];
    char address[ADDRESS_SIZE];
    struct id pin;
};

struct roster {
    uint64_t generation;
    struct id cron;
    node_set nodes;
    struct roster_node node[NODE_SLOTS];
};

/* Refuses fewer than two nodes, and a name, address or pin that two nodes share. */
MUST_USE bool put_roster_body(struct buffer *body, const struct roster *roster, struct error *err);
struct entry *roster_sign(const struct roster *roster, const struct identity *admin,
                          struct error *err);
MUST_USE bool roster_decode(struct roster *roster, const struct entry *entry, struct error *err);

/* The index, or 0. */
unsigned roster_find_pin(const struct roster *roster, const struct id *pin);
unsigned roster_find_name(const struct roster *roster, const char *name);
/* The indices that are in only one of the rosters, or whose pin or address differs. */
node_set roster_difference(const struct roster *a, const struct roster *b);
/* The nodes of `before` that `after` drops or gives another pin. */
node_set roster_leavers(const struct roster *before, const struct roster *after);
/* Writes "a, b, c", or "none", and returns `text`. An index outside the roster shows as "#4". */
const char *roster_names(const struct roster *roster, node_set set,
                         char text[static NAME_LIST_SIZE]);
