#include "hermes/protocol/use.h"

void put_use_request(struct buffer *out, const struct use_request *use)
{
    put_u64(out, use->roster_generation);
    put_id(out, &use->key_id);
    put_id(out, &use->epoch_id);
    put_request(out, &use->request);
}

void get_use_request(struct reader *in, struct use_request *use)
{
    use->roster_generation = get_u64(in);
    use->key_id = get_id(in);
    use->epoch_id = get_id(in);
    get_request(in, &use->request);
}

void put_use_reply(struct buffer *out, const struct use_reply *reply)
{
    put_blob(out, reply->newer_roster);
    put_u8(out, reply->answer_count);
    for (unsigned i = 0; i < reply->answer_count; i++) {
        put_epoch(out, &reply->answers[i].epoch);
        put_blob(out, reply->answers[i].value);
    }
    put_blob(out, reply->held);
}

void get_use_reply(struct reader *in, struct use_reply *reply)
{
    reply->newer_roster = get_blob(in);
    unsigned count = get_u8(in);
    reader_require(in, count <= ANSWERS_MAX);
    reply->answer_count = in->failed ? 0 : count;
    for (unsigned i = 0; i < reply->answer_count; i++) {
        get_epoch(in, &reply->answers[i].epoch);
        reply->answers[i].value = get_blob(in);
    }
    reply->held = get_blob(in);
}
