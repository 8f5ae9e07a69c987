#include "helpers/packet.h"

bool packet_is(const struct sim_packet *packet, enum message_type type, enum message_kind kind)
{
    struct message message;
    struct error err;
    return message_parse(buffer_span(&packet->bytes), &message, &err) && message.type == type &&
           message.kind == kind;
}

bool packet_read_run(const struct sim_packet *packet, enum run_kind kind, unsigned round,
                     struct run_message *run)
{
    struct message message;
    struct error err;
    if (!message_parse(buffer_span(&packet->bytes), &message, &err) ||
        message.type != MESSAGE_RUN ||
        !descriptor_decode(&run->descriptor, get_blob(&message.body), &err))
        return false;
    run->round = get_u8(&message.body);
    run->payload = get_rest(&message.body);
    return run->descriptor.kind == kind && run->round == round;
}

void put_run_message(struct buffer *out, const struct run_message *run)
{
    struct buffer descriptor = {0};
    put_descriptor(&descriptor, &run->descriptor);
    put_request_header(out, MESSAGE_RUN, 0);
    put_nested(out, &descriptor);
    put_u8(out, run->round);
    put_span(out, run->payload);
}

void packet_write_run(struct sim_packet *packet, const struct run_message *run)
{
    struct buffer bytes = {0};
    put_run_message(&bytes, run);
    buffer_free(&packet->bytes);
    packet->bytes = bytes;
}

struct run_message scene_invitation(const struct sim *sim, enum run_kind kind, unsigned initiator,
                                    node_set members)
{
    const struct record *adopted = scene_adopted(sim);
    struct descriptor descriptor = {
        .kind = kind,
        .key_id = adopted->key.id,
        .key_entry_hash = adopted->fields.key_entry->hash,
        .roster_hash = sim->roster_entry->hash,
        .epoch_id = adopted->epoch.id,
        .members = members,
        .initiator = initiator,
    };
    FOR_EACH_NODE (i, sim_running(sim))
        descriptor.boots[i] = sim->host[i].node->boot;
    rng_fill(&descriptor.nonce, sizeof(descriptor.nonce));
    return (struct run_message){.descriptor = descriptor, .round = ROUND_INVITE};
}

void scene_send_run(struct sim *sim, unsigned from, node_set to, const struct run_message *run)
{
    struct buffer bytes = {0};
    put_run_message(&bytes, run);
    mesh_renew(sim->host[from].node, NULL, to);
    FOR_EACH_NODE (i, to) {
        SIM_RUN_UNTIL(sim, sim->host[from].node->mesh.peer[i].current.welcomed, A_LONG_WHILE);
        assert_true(sim->host[from].node->mesh.peer[i].current.welcomed);
        sim_inject(sim, sim_dialled_link(sim, from, i), buffer_span(&bytes));
        sim->host[from].node->mesh.peer[i].carried_secrets = true;
    }
    buffer_free(&bytes);
}

/* A later item of a page overrides an earlier one. */
void packet_claim_epoch(const struct sim *sim, struct sim_packet *packet, const struct epoch *epoch)
{
    if (!packet_is(packet, MESSAGE_POLL, KIND_REPLY))
        return;
    struct buffer peer_epochs = {0};
    put_peer_epochs_header(&peer_epochs, epoch, 0, false);
    put_epoch(&peer_epochs, epoch);
    put_blob(&packet->bytes, sim->keys[0]->deal->fields.key_entry->encoded);
    put_nested(&packet->bytes, &peer_epochs);
}

void packet_withhold_delta(struct sim_packet *packet)
{
    struct run_message run;
    if (packet_read_run(packet, RUN_RESHARE, 1, &run))
        packet_write_run(packet, &(struct run_message){run.descriptor, ROUND_INVITE, NO_BYTES});
}

bool withhold_deltas(struct sim *sim, struct sim_packet *packet)
{
    if (set_has(*(const node_set *)sim->network.tamper_context, packet->to))
        packet_withhold_delta(packet);
    return true;
}

bool packet_read_presigning(const struct sim_packet *packet, struct run_message *run)
{
    *run = (struct run_message){0};
    (void)packet_read_run(packet, RUN_PRESIGN, 0, run);
    return run->descriptor.kind == RUN_PRESIGN && run->round >= 1 && run->round <= ROUNDS_MAX;
}

void packet_flip_payload(struct sim_packet *packet, const struct run_message *run, size_t byte)
{
    assert_true(byte < run->payload.len);
    packet->bytes.data[packet->bytes.len - run->payload.len + byte] ^= 1;
}
