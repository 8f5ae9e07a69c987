#include "protocol/link_key_message.h"

/* No number of renewals makes it wrap. */
#define FIRST_NUMBER_MAX (UINT64_MAX / 2)

bool link_key_state_adds_to(const struct link_key_state *state, const struct link_key_state *before)
{
    return state->era != before->era || state->question != before->question ||
           state->answer != before->answer || state->verdict != before->verdict ||
           state->wants_renewal != before->wants_renewal ||
           state->cannot_write != before->cannot_write ||
           id_compare_var(&state->confirmed, &before->confirmed) != 0 ||
           state->number + state->key_count != before->number + before->key_count;
}

void put_link_key_message(struct buffer *out, const struct link_key_message *message)
{
    const struct link_key_state *state = &message->state;
    put_u64(out, state->era);
    put_u32(out, state->question);
    put_u32(out, state->answer);
    put_u8(out, state->verdict);
    put_u8(out, state->wants_renewal);
    put_u8(out, state->cannot_write);
    put_id(out, &state->confirmed);
    put_u64(out, state->number);
    for (unsigned i = 0; i < state->key_count; i++) {
        put_id(out, &message->keys[i].public_key);
        put_bytes(out, message->keys[i].signature, SIGNATURE_LEN);
    }
}

void get_link_key_message(struct reader *in, struct link_key_message *message)
{
    struct link_key_state *state = &message->state;
    *message = (struct link_key_message){0};
    state->era = get_u64(in);
    state->question = get_u32(in);
    state->answer = get_u32(in);
    unsigned verdict = get_u8(in);
    reader_require(in, verdict <= LINK_REFUSED);
    state->verdict = (enum link_verdict)verdict;
    state->wants_renewal = get_bool(in);
    state->cannot_write = get_bool(in);
    state->confirmed = get_id(in);
    state->number = get_u64(in);
    for (; state->key_count < COUNT_OF(message->keys) && reader_has_more(in); state->key_count++) {
        message->keys[state->key_count].public_key = get_id(in);
        get_bytes(in, message->keys[state->key_count].signature, SIGNATURE_LEN);
    }
    reader_require(in, (state->number > 0) == (state->key_count > 0) &&
                           state->number <= FIRST_NUMBER_MAX);
}
