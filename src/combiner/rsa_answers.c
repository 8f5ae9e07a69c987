#include "combiner/rsa_answers.h"

#include <stdlib.h>

/* These bound the memory and the questions that a lying node can cause. */
#define GROUPS_PER_NODE_MAX (2 * LISTED_EPOCHS_MAX)
#define REFRESHES_MAX 8
#define SETS_PER_SEARCH 8

/* A node that lies about an epoch's mode or threshold ends up in a group of its own. */
struct answer_group {
    struct answer_group *next;
    struct epoch epoch;
    node_set listed_by;
    node_set asked;
    node_set answered;
    node_set short_ones; /* their answers have the short form */
    node_set searched;   /* every set of these answers has been tried */
    node_set partners;   /* the last subset of them that was tried with `newcomer` */
    node_set newcomer;   /* one more answer, or none */
    struct buffer values[NODE_SLOTS];
};

static struct answer_group *group_of(struct rsa_answers *answers, unsigned node,
                                     const struct epoch *epoch)
{
    struct answer_group **place = &answers->groups;
    for (; *place != NULL && epoch_compare(&(*place)->epoch, epoch) >= 0; place = &(*place)->next) {
        if (epoch_equal(&(*place)->epoch, epoch))
            return *place;
    }
    if (epoch->scheme->family != answers->key->family ||
        answers->groups_opened[node] == GROUPS_PER_NODE_MAX)
        return NULL;
    struct answer_group *group = calloc(1, sizeof(*group));
    if (group == NULL) {
        answers->out_of_memory = true;
        return NULL;
    }
    answers->groups_opened[node]++;
    group->epoch = *epoch;
    group->next = *place;
    *place = group;
    return group;
}

static bool combines(struct rsa_answers *answers, const struct answer_group *group, node_set set,
                     struct buffer *result)
{
    struct span values[NODE_SLOTS] = {0};
    FOR_EACH_NODE (i, set)
        values[i] = buffer_span(&group->values[i]);
    enum combined combined = group->epoch.scheme->combine_var(answers->key, answers->x, set,
                                                              group->short_ones, values, result);
    if (combined == COMBINED_NO_MEMORY) {
        answers->out_of_memory = true;
        buffer_free(result); /* a failed write would fail every later set too */
    }
    return combined == COMBINED_OK;
}

/* The next set of k answers that has not been tried, or 0. */
static node_set next_set(struct answer_group *group)
{
    while (group->searched != group->answered) {
        if (group->newcomer == 0)
            group->newcomer = set_lowest(group->answered & ~group->searched, 1);
        group->partners = (group->partners - 1) & group->searched;
        if (group->partners == 0) {
            group->searched |= group->newcomer;
            group->newcomer = 0;
        } else if (set_size(group->partners) + 1 == group->epoch.threshold) {
            return group->partners | group->newcomer;
        }
    }
    return 0;
}

bool rsa_answers_search(struct rsa_answers *answers)
{
    unsigned tries = 0;
    for (struct answer_group *group = answers->groups; group != NULL; group = group->next) {
        for (node_set set = 0; answers->winner == NULL && (set = next_set(group)) != 0;) {
            if (combines(answers, group, set, &answers->result)) {
                answers->winner = group;
                answers->winning_set = set;
                return false;
            }
            answers->saw_wrong_answer = true;
            if (++tries == SETS_PER_SEARCH)
                return true;
        }
    }
    return false;
}

static bool note_listing(struct rsa_answers *answers, unsigned node, struct span held)
{
    for (struct answer_group *group = answers->groups; group != NULL; group = group->next)
        group->listed_by &= ~node_bit(node);
    struct reader in = reader_of(held);
    for (unsigned count = 0; reader_has_more(&in) && count < LISTED_EPOCHS_MAX; count++) {
        struct epoch epoch;
        get_epoch(&in, &epoch);
        struct answer_group *group = in.failed ? NULL : group_of(answers, node, &epoch);
        if (group != NULL)
            group->listed_by |= node_bit(node);
    }
    return reader_done(&in);
}

bool rsa_answers_add(struct rsa_answers *answers, unsigned node, const struct use_reply *reply,
                     struct error *err)
{
    if (!note_listing(answers, node, reply->held))
        return FAIL(err, ERROR_MALFORMED, "its list of epochs is malformed");
    for (unsigned i = 0; i < reply->answer_count; i++) {
        struct answer_group *group = group_of(answers, node, &reply->answers[i].epoch);
        if (group == NULL || reply->answers[i].value.len != answers->x.len)
            return FAIL(err, ERROR_WRONG_ANSWER, "its answer does not fit the key");
        if (set_has(group->answered, node))
            continue;
        put_span(&group->values[node], reply->answers[i].value);
        group->answered |= node_bit(node);
        group->short_ones |= reply->is_short ? node_bit(node) : 0;
        if (group->values[node].failed)
            answers->out_of_memory = true;
        (void)rsa_answers_search(answers);
    }
    return true;
}

/* Another node lists an epoch above all of this one's, which it may have staged since. */
static bool is_behind(const struct rsa_answers *answers, unsigned node)
{
    const struct answer_group *group = answers->groups;
    while (group != NULL && group->listed_by == 0)
        group = group->next;
    return group != NULL && !set_has(group->listed_by, node);
}

bool rsa_answers_next_question(struct rsa_answers *answers, unsigned node, struct id *epoch_id)
{
    for (struct answer_group *group = answers->groups; group != NULL; group = group->next) {
        if (set_has(group->listed_by & ~group->asked & ~group->answered, node) &&
            set_size(group->listed_by | group->answered) >= group->epoch.threshold) {
            group->asked |= node_bit(node);
            *epoch_id = group->epoch.id;
            return true;
        }
    }
    if (!is_behind(answers, node) || answers->refreshes[node] == REFRESHES_MAX)
        return false;
    answers->refreshes[node]++;
    *epoch_id = (struct id){0};
    return true;
}

void rsa_answers_judge(struct rsa_answers *answers, node_set *right, node_set *wrong)
{
    node_set all_but_one = answers->winning_set & (answers->winning_set - 1);
    *right = answers->winning_set;
    *wrong = 0;
    FOR_EACH_NODE (i, answers->winner->answered & ~answers->winning_set) {
        struct buffer result = {0};
        bool fits = combines(answers, answers->winner, all_but_one | node_bit(i), &result);
        *(fits ? right : wrong) |= node_bit(i);
        buffer_free(&result);
    }
}

void rsa_answers_free(struct rsa_answers *answers)
{
    while (answers->groups != NULL) {
        struct answer_group *group = answers->groups;
        answers->groups = group->next;
        FOR_EACH_NODE (i, group->answered)
            buffer_free(&group->values[i]);
        free(group);
    }
    buffer_free(&answers->result);
}
