#include "crypto/request.h"

void put_request(struct buffer *out, const struct request *request)
{
    put_u8(out, request->operation);
    put_u8(out, request->hash);
    put_u8(out, request->mask_hash);
    put_blob(out, request->salt);
    put_blob(out, request->input);
}

void get_request(struct reader *in, struct request *request)
{
    request->operation = (enum operation)get_u8(in);
    request->hash = (enum hash)get_u8(in);
    request->mask_hash = (enum hash)get_u8(in);
    request->salt = get_blob(in);
    request->input = get_blob(in);
}

struct span trial_digest(void)
{
    static const uint8_t digest[32] = "hermes-dealer test operation";
    return SPAN_OF(digest);
}
