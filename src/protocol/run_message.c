#include "protocol/run_message.h"

node_set descriptor_parties(const struct descriptor *descriptor)
{
    return descriptor->members | node_bit(descriptor->initiator);
}

void put_descriptor(struct buffer *out, const struct descriptor *descriptor)
{
    put_u8(out, descriptor->kind);
    put_id(out, &descriptor->key_id);
    put_id(out, &descriptor->key_entry_hash);
    put_id(out, &descriptor->roster_hash);
    put_id(out, &descriptor->epoch_id);
    put_u16(out, descriptor->members);
    put_u8(out, descriptor->initiator);
    FOR_EACH_NODE (i, descriptor_parties(descriptor))
        put_id(out, &descriptor->boots[i]);
    put_id(out, &descriptor->nonce);
    if (descriptor->kind == RUN_RESHARE && descriptor->number != 0)
        put_u64(out, descriptor->number);
    if (descriptor->kind != RUN_PRESIGN)
        return;
    put_u16(out, descriptor->signers);
    put_u16(out, descriptor->batch_size);
    put_u8(out, descriptor->for_clients);
}

bool descriptor_decode(struct descriptor *descriptor, struct span encoded, struct error *err)
{
    struct reader in = reader_of(encoded);
    *descriptor = (struct descriptor){.kind = (enum run_kind)get_u8(&in)};
    descriptor->key_id = get_id(&in);
    descriptor->key_entry_hash = get_id(&in);
    descriptor->roster_hash = get_id(&in);
    descriptor->epoch_id = get_id(&in);
    descriptor->members = get_u16(&in);
    descriptor->initiator = get_u8(&in);
    FOR_EACH_NODE (i, descriptor_parties(descriptor))
        descriptor->boots[i] = get_id(&in);
    descriptor->nonce = get_id(&in);
    if (descriptor->kind == RUN_RESHARE && reader_has_more(&in)) {
        descriptor->number = get_u64(&in);
        reader_require(&in, descriptor->number != 0);
    }
    if (descriptor->kind == RUN_PRESIGN) {
        descriptor->signers = get_u16(&in);
        descriptor->batch_size = get_u16(&in);
        descriptor->for_clients = get_bool(&in);
    }
    return (reader_done(&in) && descriptor->kind >= RUN_RESHARE &&
            descriptor->kind < RUN_KIND_COUNT && set_size(descriptor->members) >= 2 &&
            set_has(ALL_NODES, descriptor->initiator)) ||
           FAIL(err, ERROR_MALFORMED, "a run's descriptor is malformed");
}
