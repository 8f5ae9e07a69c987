#include "fuzz.h"

/* An edit is a gap in messages since the one before, a kind, an offset and some bytes. */
void put_idle_edits(struct buffer *script, unsigned gap)
{
    for (unsigned offset = 8; offset <= 512; offset *= 4) {
        put_u8(script, gap);
        put_u8(script, EDIT_FLIP);
        put_u16(script, offset);
        put_u8(script, sizeof(uint16_t));
        put_u16(script, 0);
    }
}

void put_ruinous_edits(struct buffer *script)
{
    for (unsigned n = 0; n < 16; n++) {
        put_u8(script, n > 0);
        put_u8(script, EDIT_REPLACE_REST);
        put_u16(script, 5);
        put_u8(script, 0);
    }
}

static void splice(struct buffer *message, size_t at, size_t removed, struct span added)
{
    struct buffer result = {0};
    struct reader old = reader_of(buffer_span(message));
    put_span(&result, get_span(&old, at));
    put_span(&result, added);
    (void)get_span(&old, removed < old.rest.len ? removed : old.rest.len);
    put_span(&result, get_rest(&old));
    buffer_free(message);
    *message = result;
}

static void apply_next(struct reader *script, struct buffer *message, struct delivery *delivery)
{
    enum edit_kind kind = get_u8(script) % EDIT_KIND_COUNT;
    unsigned offset = get_u16(script);
    struct span bytes = get_span(script, get_u8(script));
    size_t at = offset % (message->len + 1);
    switch (kind) {
    case EDIT_FLIP:
        for (size_t i = 0; i < bytes.len && at + i < message->len; i++)
            message->data[at + i] ^= bytes.data[i];
        break;
    case EDIT_OVERWRITE:
        splice(message, at, bytes.len, bytes);
        break;
    case EDIT_INSERT:
        splice(message, at, 0, bytes);
        break;
    case EDIT_REMOVE:
        splice(message, at, bytes.len, NO_BYTES);
        break;
    case EDIT_REPLACE_REST:
        splice(message, at, message->len, bytes);
        break;
    case EDIT_DELAY:
        delivery->delay = offset;
        break;
    default:
        delivery->copies = kind == EDIT_REPEAT ? 2 : 0;
    }
}

struct delivery edits_apply(struct edits *edits, struct buffer *message)
{
    struct delivery delivery = {.copies = 1};
    while (reader_has_more(&edits->script) && edits->script.rest.data[0] == edits->passed) {
        (void)get_u8(&edits->script);
        apply_next(&edits->script, message, &delivery);
        edits->passed = 0;
    }
    edits->passed++;
    return delivery;
}
