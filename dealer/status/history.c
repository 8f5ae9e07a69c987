#include "dealer/status/history.h"

#include <stdlib.h>

/* Donations whose ages differ by no more than this count as one heal. */
#define SAME_HEAL 10000

static bool take_history(void *context, unsigned node, struct message *reply, struct error *err)
{
    struct histories *histories = context;
    struct reader notes = reply->body;
    struct note note;
    if (!history_decode(&histories->of[node], &reply->body, err))
        return false;
    json_decref(histories->stocks[node]);
    histories->stocks[node] = json_object();
    (void)get_u64(&notes);
    while (get_stock_note(&notes, &note))
        (void)json_object_set_new(histories->stocks[node], note.name,
                                  json_integer(note.age / 1000));
    return true;
}

void histories_free(struct histories *histories)
{
    FOR_EACH_NODE (i, ALL_NODES)
        json_decref(histories->stocks[i]);
    free(histories);
}

json_t *histories_stock_seconds(const struct histories *histories, const char *key,
                                bool can_presign)
{
    json_t *chosen = NULL;
    FOR_EACH_NODE (i, histories->answered) {
        json_t *seconds = json_object_get(histories->stocks[i], key);
        if (seconds != NULL && (chosen == NULL || (json_integer_value(seconds) <
                                                   json_integer_value(chosen)) == can_presign))
            chosen = seconds;
    }
    return chosen != NULL ? json_incref(chosen) : json_null();
}

void histories_fetch(struct histories *histories, struct cluster *cluster)
{
    FOR_EACH_NODE (i, cluster_up(cluster)) {
        if (cluster->survey.node[i].keeps_history)
            calls_send(&cluster->calls, node_bit(i), MESSAGE_HISTORY, &(struct buffer){0});
    }
    histories->answered = calls_collect(&cluster->calls, take_history, histories, REPLY_PATIENCE);
}

/* What a node says of itself is never used: it may be the thief. */
static node_set witnesses_of(const struct histories *histories, unsigned index)
{
    return histories->answered & ~node_bit(index);
}

static const struct note *next_note(const struct history *history, enum note_kind kind,
                                    unsigned index, size_t *at)
{
    while (*at < history->count) {
        const struct note *note = &history->notes[(*at)++];
        if (note->kind == kind && note->node == index)
            return note;
    }
    return NULL;
}

node_set histories_alarms(const struct histories *histories, unsigned index, enum note_kind alarm)
{
    const struct history *history = &histories->of[index];
    node_set peers = 0;
    for (size_t at = 0; set_has(histories->answered, index) && at < history->count; at++)
        peers |= history->notes[at].kind == alarm ? node_bit(history->notes[at].node) : 0;
    return peers & ~node_bit(index);
}

static const struct note *donations_of(const struct history *history, unsigned index)
{
    size_t at = 0;
    return next_note(history, NOTE_DONATIONS, index, &at);
}

static json_t *list_donations(const struct histories *histories, const struct roster *roster,
                              unsigned index)
{
    json_t *list = json_array();
    FOR_EACH_NODE (i, witnesses_of(histories, index)) {
        const struct note *note = donations_of(&histories->of[i], index);
        if (note != NULL)
            (void)json_array_append_new(
                list, json_pack("{ss sI ss sI}", "donor", roster->node[i].name, "count",
                                (json_int_t)note->count, "last_key", note->name, "age",
                                (json_int_t)(note->age / 1000)));
    }
    return list;
}

/* The newest heal that any donor reports, so that a lying donor cannot hide one. */
static json_t *last_heal(const struct histories *histories, const struct roster *roster,
                         unsigned index)
{
    millis age = NEVER;
    FOR_EACH_NODE (i, witnesses_of(histories, index)) {
        const struct note *note = donations_of(&histories->of[i], index);
        age = note != NULL ? earliest(age, note->age) : age;
    }
    if (age == NEVER)
        return json_null();
    json_t *donors = json_array();
    FOR_EACH_NODE (i, witnesses_of(histories, index)) {
        const struct note *note = donations_of(&histories->of[i], index);
        if (note != NULL && note->age <= age + SAME_HEAL)
            (void)json_array_append_new(donors, json_string(roster->node[i].name));
    }
    return json_pack("{sI so}", "age", (json_int_t)(age / 1000), "donors", donors);
}

/*
 * How far back the heals of a node are known. Every heal has two donors or more, so this is the
 * second shortest of the other nodes' histories.
 */
static json_t *heals_known_for(const struct histories *histories, const struct roster *roster,
                               unsigned index)
{
    millis shortest = NEVER;
    millis second = NEVER;
    FOR_EACH_NODE (i, roster->nodes & ~node_bit(index)) {
        millis span = set_has(histories->answered, i) ? histories->of[i].span : -1;
        second = earliest(second, latest(shortest, span));
        shortest = earliest(shortest, span);
    }
    millis span = second != NEVER ? second : shortest;
    return span >= 0 && span != NEVER ? json_integer(span / 1000) : json_null();
}

/* A client sends one accusation to several nodes. Finds or adds the single row for it. */
static json_t *row_for(json_t *list, const struct note *note)
{
    json_t *fresh = json_pack("{ss ss sI s[]}", "accuser", note->name, "reason", note->reason,
                              "age", (json_int_t)(note->age / 1000), "reported_by");
    for (size_t n = 0; n < json_array_size(list); n++) {
        json_t *row = json_array_get(list, n);
        if (json_equal(json_object_get(row, "accuser"), json_object_get(fresh, "accuser")) &&
            json_equal(json_object_get(row, "reason"), json_object_get(fresh, "reason"))) {
            if (note->age / 1000 < json_integer_value(json_object_get(row, "age")))
                (void)json_object_set(row, "age", json_object_get(fresh, "age"));
            json_decref(fresh);
            return row;
        }
    }
    return json_array_append_new(list, fresh) == 0 ? fresh : NULL;
}

static json_t *list_accusations(const struct histories *histories, const struct roster *roster,
                                unsigned index)
{
    json_t *list = json_array();
    FOR_EACH_NODE (i, witnesses_of(histories, index)) {
        size_t at = 0;
        for (unsigned n = 0; n <= ACCUSERS_MAX; n++) {
            const struct note *note = next_note(&histories->of[i], NOTE_ACCUSATION, index, &at);
            if (note != NULL)
                (void)json_array_append_new(json_object_get(row_for(list, note), "reported_by"),
                                            json_string(roster->node[i].name));
        }
    }
    return list;
}

void histories_describe(const struct histories *histories, const struct roster *roster,
                        unsigned index, json_t *row)
{
    (void)json_object_set_new(row, "last_heal", last_heal(histories, roster, index));
    (void)json_object_set_new(row, "heals_known_for", heals_known_for(histories, roster, index));
    (void)json_object_set_new(row, "donations", list_donations(histories, roster, index));
    (void)json_object_set_new(row, "accusations", list_accusations(histories, roster, index));
}
