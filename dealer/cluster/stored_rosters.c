#include "dealer/cluster/stored_rosters.h"

#include "dealer/cli/result.h"

#include <stdlib.h>
#include <string.h>

/* Version 0.1.0 keeps no notes, and would log a refusal. */
static node_set note_keepers(const struct cluster *cluster)
{
    return cluster_up(cluster) & ~cluster_on_0_1_0(cluster);
}

struct fetching {
    struct roster_notes heard[NODE_SLOTS];
    uint64_t newest;
};

static bool take_notes(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct fetching *fetching = context;
    return roster_notes_decode(&fetching->heard[node], get_rest(&reply->body), fetching->newest,
                               err);
}

/*
 * A note needs two nodes, so that one liar can neither hide a warning nor have its lie passed on.
 * Of only two, one may be new and know nothing, and a liar could stop all signing anyway.
 */
static bool add_witnessed(struct roster_notes *notes, const struct fetching *fetching,
                          node_set answered)
{
    bool ok = true;
    FOR_EACH_NODE (i, answered) {
        node_set witnesses = set_size(answered) > 2 ? answered & (node_bit(i) - 1) : node_bit(i);
        FOR_EACH_NODE (j, witnesses)
            ok = ok && roster_notes_add_common(notes, &fetching->heard[i], &fetching->heard[j]);
    }
    return ok;
}

bool stored_rosters_fetch(struct cluster *cluster, struct roster_notes *notes, struct error *err)
{
    struct fetching fetching = {.newest = cluster_roster(cluster)->generation};
    cluster_send(cluster, note_keepers(cluster), MESSAGE_ROSTER_NOTES, &(struct buffer){0});
    node_set answered = calls_collect(&cluster->calls, take_notes, &fetching, REPLY_PATIENCE);
    /* These two are signed, so they go first, and no node's note can change their addresses. */
    bool ok = roster_notes_add(notes, cluster_roster(cluster), 0, 0) &&
              roster_notes_add(notes, &cluster->file_roster, 0, 0) &&
              add_witnessed(notes, &fetching, answered);
    FOR_EACH_NODE (i, ALL_NODES)
        roster_notes_free(&fetching.heard[i]);
    return ok || FAIL_MEMORY(err);
}

struct file_at_risk {
    const char *key;
    const char *client;
    unsigned threshold;
    node_set reach;
    bool is_certain;
};

static int compare_files(const void *first, const void *second)
{
    const struct file_at_risk *a = first;
    const struct file_at_risk *b = second;
    int order = (int)set_size(a->reach) - (int)set_size(b->reach);
    order = order != 0 ? order : strcmp(a->key, b->key);
    return order != 0 ? order : strcmp(a->client, b->client);
}

static json_t *rows_of(struct file_at_risk *files, size_t count, const struct roster *roster)
{
    json_t *rows = json_array();
    qsort(files, count, sizeof(*files), compare_files);
    for (const struct file_at_risk *file = files; file < files + count; file++) {
        json_t *row =
            json_pack("{ss ss so si sb sb}", "key", file->key, "client", file->client, "good_nodes",
                      json_of_nodes(roster, file->reach), "threshold", (int)file->threshold,
                      "stranded", file->reach == 0, "certain", file->is_certain);
        if (json_array_append_new(rows, row) != 0) {
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}

/*
 * NULL if the file is older than every known roster, and so may have any addresses. Only a note
 * ends the warning about such a file, so without a node to keep one the oldest roster stands in.
 */
static const struct past_roster *stored_roster_of(const struct cluster *cluster,
                                                  const struct roster_notes *notes,
                                                  const struct client_entry *client,
                                                  bool *is_certain)
{
    const struct past_roster *stored =
        roster_notes_find(notes, &client->pin, client->generation, is_certain);
    return stored == NULL && note_keepers(cluster) == 0 ? notes->rosters : stored;
}

json_t *stored_rosters_at_risk(const struct cluster *cluster, const struct roster_notes *notes,
                               const struct roster *before, const struct roster *after)
{
    const struct survey *survey = &cluster->survey;
    struct past_roster hashed_before;
    struct past_roster hashed_after;
    if (!past_roster_of(after, &hashed_after) ||
        (before != NULL && !past_roster_of(before, &hashed_before)))
        return NULL;
    struct file_at_risk *files = calloc(survey->items.count + 1, sizeof(*files));
    if (files == NULL)
        return NULL;
    size_t count = 0;
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(survey, ENTRY_CLIENT, &at)) != NULL;) {
        bool is_certain = false;
        const struct client_entry *client = &item->client;
        const struct survey_item *key = survey_key_by_id(survey, &client->key_id);
        const struct past_roster *stored = stored_roster_of(cluster, notes, client, &is_certain);
        if (key == NULL)
            continue;
        node_set reach = stored != NULL ? past_roster_reach(stored, after, &hashed_after) : 0;
        bool gets_worse =
            before == NULL ||
            (stored != NULL
                 ? set_size(reach) < set_size(past_roster_reach(stored, before, &hashed_before))
                 : roster_reach(after, before) != before->nodes);
        /* A file that finds every node has nothing to gain from an update. */
        if (gets_worse && set_size(reach) < key->key.threshold && reach != after->nodes)
            files[count++] = (struct file_at_risk){key->key.name, client->name, key->key.threshold,
                                                   reach, is_certain};
    }
    json_t *rows = rows_of(files, count, after);
    free(files);
    return rows;
}

/*
 * Without a policy all generations rise together. Under one a grant's is its date, but a proposed
 * roster's says nothing about the day on which it was approved.
 */
static uint64_t time_of_change(const struct cluster *cluster, const struct roster *after)
{
    uint64_t date = (uint64_t)latest(clock_date(), 0);
    return cluster->credentials.chain.newest != NULL && date > after->generation
               ? date
               : after->generation;
}

void stored_rosters_note_change(struct cluster *cluster, struct roster_notes *notes,
                                const struct roster *after)
{
    struct buffer body = {0};
    uint64_t now = time_of_change(cluster, after);
    if (after->generation <= cluster_roster(cluster)->generation ||
        !roster_notes_add(notes, cluster_roster(cluster), 0, now) ||
        !roster_notes_add(notes, after, now, 0))
        return;
    put_roster_notes(&body, notes, NULL, NULL);
    cluster_send(cluster, cluster->stored & note_keepers(cluster), MESSAGE_ROSTER_NOTES, &body);
    (void)calls_collect(&cluster->calls, NULL, NULL, REPLY_PATIENCE);
}

void stored_rosters_note_update(struct cluster *cluster)
{
    struct buffer body = {0};
    if (cluster->credentials.role != ROLE_CLIENT)
        return;
    put_u64(&body, cluster_roster(cluster)->generation);
    cluster_send(cluster, note_keepers(cluster), MESSAGE_UPDATED, &body);
    (void)calls_collect(&cluster->calls, NULL, NULL, REPLY_PATIENCE);
}

node_set roster_reach(const struct roster *stored, const struct roster *present)
{
    node_set reach = 0;
    FOR_EACH_NODE (i, present->nodes) {
        FOR_EACH_NODE (j, stored->nodes) {
            if (strcmp(present->node[i].address, stored->node[j].address) == 0)
                reach |= node_bit(i);
        }
    }
    return reach;
}
