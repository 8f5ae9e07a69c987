#include "protocol/use_message.h"

static void put_ticket(struct buffer *out, const struct ticket *ticket)
{
    put_u16(out, ticket->signers);
    if (ticket->signers == 0)
        return;
    put_id(out, &ticket->batch);
    put_u16(out, ticket->position);
    put_span(out, SPAN_OF(ticket->tag));
}

static void get_ticket(struct reader *in, struct ticket *ticket)
{
    *ticket = (struct ticket){.signers = get_u16(in)};
    if (ticket->signers == 0)
        return;
    ticket->batch = get_id(in);
    ticket->position = get_u16(in);
    get_bytes(in, ticket->tag, sizeof(ticket->tag));
}

static void put_ecdsa_fields(struct buffer *out, const struct use_request *use)
{
    put_ticket(out, &use->ticket);
    put_u8(out, use->wants_ticket);
    put_u16(out, use->avoid);
}

static void get_ecdsa_fields(struct reader *in, struct use_request *use)
{
    get_ticket(in, &use->ticket);
    use->wants_ticket = get_bool(in);
    use->avoid = get_u16(in);
}

static void put_ed25519_fields(struct buffer *out, const struct use_request *use)
{
    put_frost_request(out, &use->frost);
}

static void get_ed25519_fields(struct reader *in, struct use_request *use)
{
    get_frost_request(in, &use->frost);
}

/* What each key type appends to a request. */
static const struct {
    void (*put)(struct buffer *out, const struct use_request *use);
    void (*get)(struct reader *in, struct use_request *use);
} family_fields[] = {
    [FAMILY_RSA] = {NULL, NULL},
    [FAMILY_EC] = {put_ecdsa_fields, get_ecdsa_fields},
    [FAMILY_ED25519] = {put_ed25519_fields, get_ed25519_fields},
};
_Static_assert(COUNT_OF(family_fields) == FAMILY_COUNT, "every key type needs a row");

bool message_is_use(const struct message *message)
{
    return message->kind == KIND_REQUEST &&
           (message->type == MESSAGE_USE || message->type == MESSAGE_USE_AS);
}

void put_use_request(struct buffer *out, const struct use_request *use)
{
    put_u64(out, use->roster_generation);
    put_id(out, &use->key_id);
    put_id(out, &use->epoch_id);
    put_request(out, &use->request);
    put_u16(out, use->accused);
    enum key_family family = operation_family(use->request.operation);
    if (family_fields[family].put != NULL)
        family_fields[family].put(out, use);
}

void get_use_request(struct reader *in, struct use_request *use)
{
    *use = (struct use_request){.roster_generation = get_u64(in)};
    use->key_id = get_id(in);
    use->epoch_id = get_id(in);
    get_request(in, &use->request);
    use->accused = get_u16(in);
    enum key_family family = operation_family(use->request.operation);
    if (family_fields[family].get != NULL)
        family_fields[family].get(in, use);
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
    put_blob(out, reply->redeemed);
    put_ticket(out, &reply->ticket);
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
    reply->is_short = false;
    reply->redeemed = get_blob(in);
    get_ticket(in, &reply->ticket);
}

void put_use_reply_to(struct buffer *out, enum message_type type, const struct use_reply *reply)
{
    put_use_reply(out, reply);
    if (type == MESSAGE_USE_AS)
        put_u8(out, reply->is_short);
}

void get_use_reply_to(struct reader *in, enum message_type type, struct use_reply *reply)
{
    get_use_reply(in, reply);
    reply->is_short = type == MESSAGE_USE_AS && get_bool(in);
}
