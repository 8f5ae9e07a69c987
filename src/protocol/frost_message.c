#include "protocol/frost_message.h"

/* A set leaves no room for an index twice or out of order. */
void put_frost_request(struct buffer *out, const struct frost_request *request)
{
    const struct frost_list *list = &request->list;
    put_u16(out, list->signers);
    put_bytes(out, list->entries, set_size(list->signers) * sizeof(*list->entries));
    put_u8(out, request->wants_record);
}

void get_frost_request(struct reader *in, struct frost_request *request)
{
    struct frost_list *list = &request->list;
    list->signers = get_u16(in);
    list->entries = (const struct frost_commitment *)get_span(in, set_size(list->signers) *
                                                                      sizeof(*list->entries))
                        .data;
    request->wants_record = get_bool(in);
    if (in->failed)
        *request = (struct frost_request){0};
}

void put_frost_reply(struct buffer *out, const struct frost_reply *reply)
{
    put_u8(out, reply->status);
    put_bytes(out, &reply->next, sizeof(reply->next));
    put_blob(out, reply->record);
}

bool frost_reply_decode(struct frost_reply *reply, struct span bytes)
{
    struct reader in = reader_of(bytes);
    unsigned status = get_u8(&in);
    reader_require(&in, status < FROST_STATUS_COUNT);
    reply->status = (enum frost_status)status;
    get_bytes(&in, &reply->next, sizeof(reply->next));
    reply->record = get_blob(&in);
    return reader_done(&in);
}
