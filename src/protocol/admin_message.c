#include "protocol/admin_message.h"

#include "protocol/message.h"

void put_lock(struct buffer *out, bool held)
{
    put_u8(out, held);
}

bool get_lock(struct reader *in)
{
    return get_bool(in);
}

void put_store_request(struct buffer *out, struct span entry)
{
    put_blob(out, entry);
}

struct span get_store_request(struct reader *in)
{
    return get_blob(in);
}

void put_deal_request(struct buffer *out, const struct deal_request *deal)
{
    put_blob(out, deal->record);
    put_blob(out, deal->share);
}

void get_deal_request(struct reader *in, struct deal_request *deal)
{
    deal->record = get_blob(in);
    deal->share = get_blob(in);
}

void put_permit_request(struct buffer *out, const struct permit_request *permit)
{
    put_u8(out, permit->waives_witnesses);
    put_span(out, permit->key_ids);
}

void get_permit_request(struct reader *in, struct permit_request *permit)
{
    permit->waives_witnesses = get_bool(in);
    reader_require(in, in->rest.len % ID_LEN == 0);
    permit->key_ids = get_rest(in);
}

void put_generate_request(struct buffer *out, const struct generate_request *generate)
{
    put_id(out, &generate->key_id);
    put_u8(out, generate->group);
    put_u8(out, generate->threshold);
    put_u8(out, generate->leads);
}

void get_generate_request(struct reader *in, struct generate_request *generate)
{
    generate->key_id = get_id(in);
    generate->group = (enum group_id)get_u8(in);
    generate->threshold = get_u8(in);
    generate->leads = get_bool(in);
}

void put_reshare_reply(struct buffer *out, const struct reshare_reply *reply)
{
    put_id(out, &reply->key_id);
    put_error(out, &reply->why);
    if (reply->why.code == ERROR_NONE)
        put_epoch(out, &reply->epoch);
}

void get_reshare_reply(struct reader *in, struct reshare_reply *reply)
{
    reply->key_id = get_id(in);
    get_error(in, &reply->why);
    if (reply->why.code == ERROR_NONE)
        get_epoch(in, &reply->epoch);
}

void put_fetch_request(struct buffer *out, const struct fetch_request *fetch)
{
    put_id(out, &fetch->key_id);
    put_id(out, &fetch->epoch_id);
}

void get_fetch_request(struct reader *in, struct fetch_request *fetch)
{
    fetch->key_id = get_id(in);
    fetch->epoch_id = get_id(in);
}
