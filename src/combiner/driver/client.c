#include "combiner/driver/client.h"

#include <sched.h>
#include <stdlib.h>

#define LANES_MAX 4
/*
 * Results are verified under a lane's lock, so threads that get in each other's way spread over
 * more lanes. But requests on one link share system calls at both ends, so they spread no further
 * than one lane for this many processors, unless the lanes are full.
 */
#define PROCESSORS_PER_LANE 2

struct client {
    struct id cluster;
    struct id first_policy;
    struct combiner_options options;
    struct node_health health;
    struct lane *_Atomic lanes[LANES_MAX];
    size_t spread;
    atomic_uint next_lane;
    struct client *_Atomic successor; /* which it has merged into, and holds a reference to */
    atomic_bool may_merge;

    unsigned references; /* under clients_lock, like the list */
    LIST_ENTRY(client) in_process;
};

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, client) clients;

static bool is_for(const struct client *client, const struct id *cluster,
                   const struct combiner_options *options)
{
    return id_compare_var(&client->cluster, cluster) == 0 &&
           client->options.timeout == options->timeout && client->options.hedge == options->hedge &&
           client->options.is_patient == options->is_patient;
}

static bool is_at_policy(struct client *client, const struct id *policy)
{
    struct id newest;
    return node_health_policy(&client->health, &newest) && id_compare_var(&newest, policy) == 0;
}

static struct client *serving(struct client *client)
{
    while (client->successor != NULL)
        client = client->successor;
    return client;
}

static void note_siblings(void)
{
    struct client *client = NULL;
    struct client *other = NULL;
    LIST_FOREACH (client, &clients, in_process) {
        bool has_sibling = false;
        LIST_FOREACH (other, &clients, in_process)
            has_sibling |= other != client && other->successor == NULL &&
                           is_for(other, &client->cluster, &client->options);
        client->may_merge = has_sibling;
    }
}

static void destroy(struct client *client)
{
    for (size_t n = 0; n < LANES_MAX; n++)
        lane_free(client->lanes[n]);
    node_health_destroy(&client->health);
    free(client);
}

static size_t count_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                                : CPU_SETSIZE;
}

static struct client *create(const struct credentials *credentials,
                             const struct combiner_options *options, struct error *err)
{
    struct client *client = calloc(1, sizeof(*client));
    if (client == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    client->cluster = credentials->chain.cluster;
    client->first_policy = *chain_hash(&credentials->chain);
    client->options = *options;
    client->spread = count_processors() / PROCESSORS_PER_LANE;
    if (!node_health_init(&client->health, credentials, err)) {
        destroy(client);
        return NULL;
    }
    LIST_INSERT_HEAD(&clients, client, in_process);
    note_siblings();
    return client;
}

struct client *client_join(const struct key_file *file, const struct combiner_options *options,
                           struct error *err)
{
    const struct chain *chain = &file->credentials.chain;
    struct client *client = NULL;
    (void)pthread_mutex_lock(&clients_lock);
    LIST_FOREACH (client, &clients, in_process) {
        if (is_for(client, &chain->cluster, options) &&
            (id_compare_var(&client->first_policy, chain_hash(chain)) == 0 ||
             is_at_policy(client, chain_hash(chain))))
            break;
    }
    if (client == NULL)
        client = create(&file->credentials, options, err);
    if (client != NULL) {
        client->references++;
        node_health_add_file(&serving(client)->health, file);
    }
    (void)pthread_mutex_unlock(&clients_lock);
    return client;
}

void client_leave(struct client *client)
{
    (void)pthread_mutex_lock(&clients_lock);
    while (client != NULL && --client->references == 0) {
        struct client *successor = client->successor;
        LIST_REMOVE(client, in_process);
        destroy(client);
        note_siblings();
        client = successor;
    }
    (void)pthread_mutex_unlock(&clients_lock);
}

static void merge(struct client *client, struct client *into)
{
    node_health_absorb(&into->health, &client->health);
    into->references++;
    client->successor = into;
    for (size_t n = 0; n < LANES_MAX && client->lanes[n] != NULL; n++)
        lane_retire(client->lanes[n]);
    note_siblings();
}

/* The others merge into the one that is about to sign, whose links are the likeliest to be open. */
static void merge_siblings(struct client *client)
{
    struct id policy;
    struct client *other = NULL;
    (void)pthread_mutex_lock(&clients_lock);
    bool is_settled = client->successor == NULL && node_health_policy(&client->health, &policy);
    LIST_FOREACH (other, &clients, in_process) {
        if (is_settled && other != client && other->successor == NULL &&
            is_for(other, &client->cluster, &client->options) && is_at_policy(other, &policy))
            merge(other, client);
    }
    (void)pthread_mutex_unlock(&clients_lock);
}

/* NULL when memory runs out. */
static struct lane *lane_at(struct client *client, size_t index)
{
    if (client->lanes[index] != NULL)
        return client->lanes[index];
    (void)pthread_mutex_lock(&clients_lock);
    if (client->lanes[index] == NULL) {
        struct lane *lane = lane_new(&client->health, &client->options);
        if (lane != NULL)
            lane->is_retired = client->successor != NULL;
        client->lanes[index] = lane;
    }
    (void)pthread_mutex_unlock(&clients_lock);
    return client->lanes[index];
}

bool client_submit(struct client *client, struct combiner_call *call)
{
    if (serving(client)->may_merge)
        merge_siblings(serving(client));
    client = serving(client);
    for (size_t n = 0; n < LANES_MAX; n++) {
        struct lane *lane = lane_at(client, n);
        if (lane == NULL)
            return false;
        if (lane_submit(lane, call, n + 1 < client->spread ? LANE_UNLOCKED : LANE_WITH_ROOM))
            return true;
    }
    return lane_submit(client->lanes[client->next_lane++ % LANES_MAX], call, LANE_ANY);
}

void clients_disown(void)
{
    struct client *client = NULL;
    LIST_FOREACH (client, &clients, in_process) {
        for (size_t n = 0; n < LANES_MAX && client->lanes[n] != NULL; n++)
            lane_disown(client->lanes[n]);
    }
}
