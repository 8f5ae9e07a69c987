#include "protocol/message.h"

bool message_parse(struct span bytes, struct message *message, struct error *err)
{
    message->body = reader_of(bytes);
    unsigned format = get_u8(&message->body);
    message->type = (enum message_type)get_u8(&message->body);
    message->kind = (enum message_kind)get_u8(&message->body);
    message->tag = get_u32(&message->body);
    if (format > WIRE_FORMAT)
        return FAIL(err, ERROR_VERSION, "wire format %u is newer than %u; upgrade Hermes", format,
                    WIRE_FORMAT);
    if (message->body.failed || format != WIRE_FORMAT || message->kind > KIND_REFUSAL)
        return FAIL(err, ERROR_MALFORMED, "a message has a malformed header");
    return true;
}

static void put_header(struct buffer *out, enum message_type type, enum message_kind kind,
                       uint32_t tag)
{
    put_u8(out, WIRE_FORMAT);
    put_u8(out, type);
    put_u8(out, kind);
    put_u32(out, tag);
}

void put_request_header(struct buffer *out, enum message_type type, uint32_t tag)
{
    put_header(out, type, KIND_REQUEST, tag);
}

void put_reply_header(struct buffer *out, const struct message *request)
{
    put_header(out, request->type, KIND_REPLY, request->tag);
}

void put_error(struct buffer *out, const struct error *error)
{
    put_u8(out, error->code);
    put_text(out, error->code != ERROR_NONE ? error->text : "");
}

void get_error(struct reader *in, struct error *error)
{
    unsigned code = get_u8(in);
    error->code = code < ERROR_CODE_COUNT ? (enum error_code)code : ERROR_VERSION;
    get_text(in, error->text, sizeof(error->text));
}

void put_refusal(struct buffer *out, const struct message *request, const struct error *why)
{
    buffer_free(out);
    put_header(out, request->type, KIND_REFUSAL, request->tag);
    put_error(out, why);
}

bool message_is_granted(struct message *reply, struct error *err)
{
    if (reply->kind == KIND_REPLY)
        return true;
    get_error(&reply->body, err);
    if (reply->kind != KIND_REFUSAL || !reader_done(&reply->body) || err->code == ERROR_NONE)
        error_set(err, ERROR_MALFORMED, "a reply is malformed");
    return false;
}

bool message_done(const struct message *message, struct error *err)
{
    return reader_done(&message->body) ||
           FAIL(err, ERROR_MALFORMED, "a message of type %u is malformed", (unsigned)message->type);
}
