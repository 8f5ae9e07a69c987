/* A command's view of the cluster: the newest policy and roster, a pinned link to each node, a
 * survey. */
#pragma once

#include "config/role_file.h"
#include "dealer/cli/flags.h"
#include "dealer/cluster/rpc.h"
#include "dealer/cluster/signers.h"
#include "survey/key_health.h"

/* How long to wait for a reply. The node may first have to finish arithmetic or a disk write. */
#define REPLY_PATIENCE 15000

/* The nodes' names as a list in words. The text lasts until the end of the enclosing block. */
#define NAMES_IN(roster, nodes) roster_names(roster, nodes, (char[NAME_LIST_SIZE]){0})
#define NAMES(cluster, nodes) NAMES_IN(cluster_roster(cluster), nodes)

/* All that a command needs of the config, if that is not the whole. */
struct focus {
    const char *const *keys; /* names */
    size_t key_count;        /* 0 reads everything */
    const char *client;      /* a name under those keys, or NULL */
    bool adds_key;           /* these two hold until the change has its lock */
    bool adds_client;
};

/* Starts as {0}. */
struct cluster {
    /* The identity that the links show, with the newest policy and roster that any node has shown.
     */
    struct credentials credentials;
    struct roster file_roster; /* the one that it was loaded with */
    /*
     * Addresses to try before the roster's, or NULL. They are matched by pin, or by name if their
     * pin is zero. Set it before connecting.
     */
    const struct roster *moves;
    node_set at_new_address; /* the nodes that answered there */
    bool has_heard_extra;    /* the node that --node names has answered */
    struct signers signers;
    const char *key_passin; /* the --passin that the role files left over, or NULL */
    bool trusts_newest;     /* it may sign under a newer policy than the role files hold */
    bool is_proposing;      /* its change goes into a proposal, and not to the nodes */
    struct calls calls;
    struct survey survey;
    struct focus focus;  /* set it before the first poll */
    struct table topics; /* what the focus has led to */
    uint64_t surveyed_version;
    struct table records; /* those that were fetched and verified */
    node_set stored;      /* the nodes that stored the last change */

    struct buffer proposed; /* a MESSAGE_PROPOSE that lets a new admin's links in */
    node_set level;         /* the nodes that have shown the newest policy as theirs */
    struct {
        uint64_t told;   /* the version that it was last told of */
        uint64_t pushed; /* the highest that it was sent */
    } exchange[NODE_SLOTS];
    bool has_quorum_links;
    struct identity tester; /* may use every key while those are open */
    struct {
        struct id subject;
        uint64_t generation;
    } last_signed;
};

enum needed_role {
    NEEDS_ADMIN,
    NEEDS_ADMIN_OR_CRON,
    NEEDS_ADMIN_OR_ISSUER,
    NEEDS_READER, /* any of the three */
};

/* The keys that the operands name, and the client that --client names. */
struct focus focus_of(const struct arguments *arguments);

/* Reads every --identity. Needs no network, and takes retired and future admins too. */
MUST_USE bool cluster_load(struct cluster *cluster, const struct arguments *arguments,
                           enum needed_role needed, struct error *err);
/* The same for commands that any role may run. Of a key file it takes the credentials. */
MUST_USE bool cluster_load_any(struct cluster *cluster, const struct arguments *arguments,
                               struct error *err);
/* The identity that may try out a key that has just been dealt. */
const struct identity *cluster_tester(const struct cluster *cluster);
/* NULL unless the caller is an issuer of the newest policy. */
const struct policy_issuer *cluster_issuer(const struct cluster *cluster);
/* Sends a request to those of the nodes that are up, and frees `body`. */
void cluster_send(struct cluster *cluster, node_set nodes, enum message_type type,
                  struct buffer *body);
/* Sends it to all nodes, waits for the replies, and returns the nodes that granted it. */
node_set cluster_ask(struct cluster *cluster, enum message_type type, struct buffer *body,
                     reply_handler *handler, void *context);
/* Closes every link, which releases the admin's lock and wipes the links' TLS keys. */
void cluster_hang_up(struct cluster *cluster);
void cluster_free(struct cluster *cluster);

const struct roster *cluster_roster(const struct cluster *cluster);
/* `moves` is that of struct cluster. */
struct roster roster_with_moves(const struct roster *roster, const struct roster *moves);
/* The nodes that are reachable, have the right key, and accept this identity. */
node_set cluster_up(const struct cluster *cluster);
/* Those of them that run version 0.1.0, the only one that does not speak hermes/2. */
node_set cluster_on_0_1_0(const struct cluster *cluster);
/* Those of them whose release cannot hold a key of this scheme. */
node_set cluster_too_old_for(const struct cluster *cluster, const struct scheme *scheme);
unsigned cluster_majority(const struct cluster *cluster);
struct key_health cluster_key_health(const struct cluster *cluster, const struct survey_item *key);
/* NULL, with an error, if the survey has no such key. */
const struct survey_item *cluster_find_key(const struct cluster *cluster, const char *name,
                                           struct error *err);
