#include "combiner/rsa_answers.h"

#include <errno.h>
#include <stdlib.h>

/* These bound the memory and the questions that a lying node can cause. */
#define GROUPS_PER_NODE_MAX (2 * LISTED_EPOCHS_MAX)
#define REFRESHES_MAX 8

/* A node that lies about an epoch's mode or threshold ends up in a group of its own. */
struct tally_group {
    struct tally_group *next;
    struct epoch epoch;
    node_set listed_by;
    node_set asked;
    node_set answered;
    struct buffer values[NODE_SLOTS];
};

static struct tally_group *group_of(struct tally *tally, unsigned node, const struct epoch *epoch)
{
    struct tally_group **place = &tally->groups;
    for (; *place != NULL && epoch_compare(&(*place)->epoch, epoch) >= 0; place = &(*place)->next) {
        if (epoch_equal(&(*place)->epoch, epoch))
            return *place;
    }
    if (epoch->scheme->family != tally->key->family ||
        tally->groups_opened[node] == GROUPS_PER_NODE_MAX)
        return NULL;
    struct tally_group *group = calloc(1, sizeof(*group));
    if (group == NULL) {
        tally->out_of_memory = true;
        return NULL;
    }
    tally->groups_opened[node]++;
    group->epoch = *epoch;
    group->next = *place;
    *place = group;
    return group;
}

/* Only errno tells a failed allocation, ours or OpenSSL's, from answers that do not verify. */
static bool combines(struct tally *tally, const struct tally_group *group, node_set set,
                     struct buffer *result)
{
    struct span answers[NODE_SLOTS] = {0};
    FOR_EACH_NODE (i, set)
        answers[i] = buffer_span(&group->values[i]);
    errno = 0;
    bool ok = group->epoch.scheme->combine(tally->key, tally->x, set, answers, result);
    if (!ok && errno == ENOMEM) {
        tally->out_of_memory = true;
        buffer_free(result); /* a failed write would fail every later set too */
    }
    return ok;
}

/* Every set without the newcomer has been tried before. */
static void search(struct tally *tally, const struct tally_group *group, unsigned newcomer)
{
    node_set others = group->answered & ~node_bit(newcomer);
    for (node_set some = others; some != 0; some = (some - 1) & others) {
        node_set set = some | node_bit(newcomer);
        if (set_size(set) != group->epoch.threshold)
            continue;
        if (combines(tally, group, set, &tally->result)) {
            tally->winner = group;
            tally->winning_set = set;
            return;
        }
        tally->saw_wrong_answer = true;
        if (clock_monotonic() >= tally->deadline)
            return;
    }
}

static bool note_listing(struct tally *tally, unsigned node, struct span held)
{
    for (struct tally_group *group = tally->groups; group != NULL; group = group->next)
        group->listed_by &= ~node_bit(node);
    struct reader in = reader_of(held);
    for (unsigned count = 0; reader_has_more(&in) && count < LISTED_EPOCHS_MAX; count++) {
        struct epoch epoch;
        get_epoch(&in, &epoch);
        struct tally_group *group = in.failed ? NULL : group_of(tally, node, &epoch);
        if (group != NULL)
            group->listed_by |= node_bit(node);
    }
    return reader_done(&in);
}

bool tally_add(struct tally *tally, unsigned node, const struct use_reply *reply, struct error *err)
{
    if (!note_listing(tally, node, reply->held))
        return FAIL(err, ERROR_MALFORMED, "its list of epochs is malformed");
    for (unsigned i = 0; i < reply->answer_count; i++) {
        struct tally_group *group = group_of(tally, node, &reply->answers[i].epoch);
        if (group == NULL || reply->answers[i].value.len != tally->x.len)
            return FAIL(err, ERROR_WRONG_ANSWER, "its answer does not fit the key");
        if (set_has(group->answered, node))
            continue;
        put_span(&group->values[node], reply->answers[i].value);
        group->answered |= node_bit(node);
        if (group->values[node].failed)
            tally->out_of_memory = true;
        if (tally->winner == NULL)
            search(tally, group, node);
    }
    return true;
}

/* Another node lists an epoch above all of this one's, which it may have staged since. */
static bool is_behind(const struct tally *tally, unsigned node)
{
    const struct tally_group *group = tally->groups;
    while (group != NULL && group->listed_by == 0)
        group = group->next;
    return group != NULL && !set_has(group->listed_by, node);
}

bool tally_next_question(struct tally *tally, unsigned node, struct id *epoch_id)
{
    for (struct tally_group *group = tally->groups; group != NULL; group = group->next) {
        if (set_has(group->listed_by & ~group->asked & ~group->answered, node) &&
            set_size(group->listed_by | group->answered) >= group->epoch.threshold) {
            group->asked |= node_bit(node);
            *epoch_id = group->epoch.id;
            return true;
        }
    }
    if (!is_behind(tally, node) || tally->refreshes[node] == REFRESHES_MAX)
        return false;
    tally->refreshes[node]++;
    *epoch_id = (struct id){0};
    return true;
}

void tally_judge(struct tally *tally, node_set *right, node_set *wrong)
{
    node_set all_but_one = tally->winning_set & (tally->winning_set - 1);
    *right = tally->winning_set;
    *wrong = 0;
    FOR_EACH_NODE (i, tally->winner->answered & ~tally->winning_set) {
        struct buffer result = {0};
        bool fits = combines(tally, tally->winner, all_but_one | node_bit(i), &result);
        *(fits ? right : wrong) |= node_bit(i);
        buffer_free(&result);
    }
}

void tally_free(struct tally *tally)
{
    while (tally->groups != NULL) {
        struct tally_group *group = tally->groups;
        tally->groups = group->next;
        FOR_EACH_NODE (i, group->answered)
            buffer_free(&group->values[i]);
        free(group);
    }
    buffer_free(&tally->result);
}
