#include "protocol/poll_message.h"

#include <stdlib.h>

/* It shares a byte with the protection, in which readers ignore unknown bits. */
#define KEEPS_HISTORY 0x80U

/* Dates come from peers, and differences of them must not overflow. */
static millis get_date(struct reader *in)
{
    return (millis)(get_u64(in) & (UINT64_MAX >> 2));
}

void put_cursor(struct buffer *out, const struct cursor *cursor)
{
    put_id(out, &cursor->boot);
    put_u64(out, cursor->position);
}

void get_cursor(struct reader *in, struct cursor *cursor)
{
    cursor->boot = get_id(in);
    cursor->position = get_u64(in);
}

void put_page_header(struct buffer *out, const struct page_header *header)
{
    put_cursor(out, &header->cursor);
    put_u8(out, header->more);
    put_u8(out, header->can_write);
    put_u64(out, (uint64_t)header->date);
    put_u16(out, header->suspects);
    put_u8(out, header->protection | (header->keeps_history ? KEEPS_HISTORY : 0));
}

void get_page_header(struct reader *in, struct page_header *header)
{
    get_cursor(in, &header->cursor);
    header->more = get_bool(in);
    header->can_write = get_bool(in);
    header->date = get_date(in);
    header->suspects = get_u16(in);
    unsigned bits = get_u8(in);
    header->protection = bits & ~KEEPS_HISTORY;
    header->keeps_history = (bits & KEEPS_HISTORY) != 0;
}

void put_peer_epochs_header(struct buffer *out, const struct epoch *adopted, millis adopted_date,
                            bool full)
{
    put_u8(out, adopted != NULL);
    if (adopted != NULL)
        put_epoch(out, adopted);
    put_u64(out, (uint64_t)adopted_date);
    put_u8(out, full);
}

struct peer_epochs *peer_epochs_decode(struct span encoded, struct error *err)
{
    /* An encoded epoch is longer than its id, which bounds their number. */
    size_t room = encoded.len / ID_LEN;
    room = room < LISTED_EPOCHS_MAX ? room : LISTED_EPOCHS_MAX;
    struct peer_epochs *epochs = calloc(1, sizeof(*epochs) + room * sizeof(epochs->held[0]));
    if (epochs == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    struct reader in = reader_of(encoded);
    epochs->has_adopted = get_bool(&in);
    if (epochs->has_adopted)
        get_epoch(&in, &epochs->adopted);
    epochs->adopted_date = get_date(&in);
    epochs->full = get_bool(&in);
    while (reader_has_more(&in) && epochs->count < room)
        get_epoch(&in, &epochs->held[epochs->count++]);
    if (reader_done(&in))
        return epochs;
    free(epochs);
    error_set(err, ERROR_MALFORMED, "a list of epochs is malformed");
    return NULL;
}

bool peer_epochs_list(const struct peer_epochs *epochs, const struct id *epoch_id)
{
    for (unsigned i = 0; epochs != NULL && i < epochs->count; i++) {
        if (id_compare_var(&epochs->held[i].id, epoch_id) == 0)
            return true;
    }
    return false;
}

bool peer_epochs_adopted(const struct peer_epochs *epochs, const struct id *epoch_id)
{
    return epochs != NULL && epochs->has_adopted &&
           id_compare_var(&epochs->adopted.id, epoch_id) == 0;
}
