#include "protocol/poll_message.h"

#include <stdlib.h>

/* It shares a byte with the protection, where every reader ignores the bits that it does not know.
 */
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

void put_holdings_header(struct buffer *out, const struct epoch *adopted, millis adopted_date,
                         bool full)
{
    put_u8(out, adopted != NULL);
    if (adopted != NULL)
        put_epoch(out, adopted);
    put_u64(out, (uint64_t)adopted_date);
    put_u8(out, full);
}

struct holdings *holdings_decode(struct span encoded, struct error *err)
{
    /* An encoded epoch is longer than its id, which bounds their number. */
    size_t room = encoded.len / ID_LEN;
    room = room < LISTED_EPOCHS_MAX ? room : LISTED_EPOCHS_MAX;
    struct holdings *holdings = calloc(1, sizeof(*holdings) + room * sizeof(holdings->held[0]));
    if (holdings == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    struct reader in = reader_of(encoded);
    holdings->has_adopted = get_bool(&in);
    if (holdings->has_adopted)
        get_epoch(&in, &holdings->adopted);
    holdings->adopted_date = get_date(&in);
    holdings->full = get_bool(&in);
    while (reader_has_more(&in) && holdings->count < room)
        get_epoch(&in, &holdings->held[holdings->count++]);
    if (reader_done(&in))
        return holdings;
    free(holdings);
    error_set(err, ERROR_MALFORMED, "a list of epochs is malformed");
    return NULL;
}

bool holdings_list(const struct holdings *holdings, const struct id *epoch_id)
{
    for (unsigned i = 0; holdings != NULL && i < holdings->count; i++) {
        if (id_compare(&holdings->held[i].id, epoch_id) == 0)
            return true;
    }
    return false;
}

bool holdings_adopted(const struct holdings *holdings, const struct id *epoch_id)
{
    return holdings != NULL && holdings->has_adopted &&
           id_compare(&holdings->adopted.id, epoch_id) == 0;
}
