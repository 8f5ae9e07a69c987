#include "protocol/history_message.h"

#include <string.h>

void put_note(struct buffer *out, const struct note *note)
{
    struct buffer rest = {0};
    if (note->kind == NOTE_DONATIONS)
        put_u64(&rest, note->count);
    put_text(&rest, note->name);
    if (note->kind == NOTE_ACCUSATION)
        put_text(&rest, note->reason);
    put_u8(out, note->kind);
    put_u8(out, note->node);
    put_u64(out, (uint64_t)note->age);
    put_nested(out, &rest);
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
    } else if (note->kind == NOTE_LINK_ALARM || note->kind == NOTE_POLICY_FORK ||
               note->kind == NOTE_STOCK || note->kind == NOTE_VERSION) {
        get_text(&rest, note->name, NAME_SIZE);
    } else {
        return false;
    }
    reader_require(in, reader_done(&rest) && note->node >= 1 && note->node <= MAX_NODES);
    return true;
}

bool get_stock_note(struct reader *in, struct note *note)
{
    while (reader_has_more(in)) {
        if (get_note(in, note) && note->kind == NOTE_STOCK)
            return true;
    }
    return false;
}

bool history_decode(struct history *history, struct reader *in, struct error *err)
{
    history->span = (millis)get_quantity(in);
    history->count = 0;
    history->version[0] = '\0';
    while (reader_has_more(in) && history->count < NOTES_MAX) {
        struct note *note = &history->notes[history->count];
        if (!get_note(in, note))
            continue;
        if (note->kind == NOTE_VERSION)
            memcpy(history->version, note->name, sizeof(history->version));
        else if (note->kind != NOTE_STOCK)
            history->count++;
    }
    if (reader_done(in))
        return true;
    history->span = 0;
    history->count = 0;
    history->version[0] = '\0';
    return FAIL(err, ERROR_MALFORMED, "its history is malformed");
}
