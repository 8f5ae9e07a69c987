#include "protocol/history_message.h"

#include "node/host.h"

static void put_note(struct buffer *out, enum note_kind kind, unsigned index, millis age,
                     struct buffer *rest)
{
    put_u8(out, kind);
    put_u8(out, index);
    put_u64(out, (uint64_t)age);
    put_nested(out, rest);
}

static void put_donations(struct buffer *out, const struct node *node, unsigned index)
{
    const struct donation_tally *donations = donations_to(node, index);
    struct buffer rest = {0};
    if (donations == NULL)
        return;
    put_u64(&rest, donations->count);
    put_text(&rest, donations->last_key);
    put_note(out, NOTE_DONATIONS, index, donations_age(node, donations), &rest);
}

static void put_accusations(struct buffer *out, const struct node *node, unsigned index)
{
    struct accusation accusation;
    for (size_t at = 0; suspects_next_accusation(node, index, &at, &accusation);) {
        struct buffer rest = {0};
        put_text(&rest, accusation.accuser);
        put_text(&rest, accusation.reason);
        put_note(out, NOTE_ACCUSATION, index, accusation.age, &rest);
    }
}

bool history_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    if (!message_done(&call->message, err))
        return false;
    suspects_tick(node);
    put_u64(&call->reply, (uint64_t)(node->now - node->started_at));
    FOR_EACH_NODE (i, node_peers(node)) {
        put_donations(&call->reply, node, i);
        put_accusations(&call->reply, node, i);
    }
    return true;
}

/* The numbers come from a peer, and sums of them must not overflow. */
static uint64_t get_quantity(struct reader *in)
{
    uint64_t quantity = get_u64(in);
    reader_require(in, quantity <= UINT64_MAX >> 2);
    return quantity;
}

/* False for a kind that only a later version knows. */
static bool get_note(struct reader *in, struct note *note)
{
    *note = (struct note){.kind = (enum note_kind)get_u8(in)};
    note->node = get_u8(in);
    note->age = (millis)get_quantity(in);
    struct reader rest = reader_of(get_blob(in));
    if (note->kind == NOTE_DONATIONS) {
        note->count = get_quantity(&rest);
        get_text(&rest, note->name, NAME_SIZE);
    } else if (note->kind == NOTE_ACCUSATION) {
        get_text(&rest, note->name, sizeof(note->name));
        get_text(&rest, note->reason, sizeof(note->reason));
    } else {
        return false;
    }
    reader_require(in, reader_done(&rest) && note->node >= 1 && note->node <= MAX_NODES);
    return true;
}

bool history_decode(struct history *history, struct reader *in, struct error *err)
{
    history->span = (millis)get_quantity(in);
    history->count = 0;
    while (reader_has_more(in) && history->count < NOTES_MAX)
        history->count += get_note(in, &history->notes[history->count]);
    if (reader_done(in))
        return true;
    history->span = 0;
    history->count = 0;
    return FAIL(err, ERROR_MALFORMED, "its history is malformed");
}
