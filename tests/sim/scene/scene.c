#include "scene/scene.h"

struct sim *scene_open_family(enum key_family family, unsigned nodes, unsigned threshold)
{
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = nodes});
    (void)sim_split(sim, family, threshold);
    sim_run(sim, 100);
    assert_string_equal(sim->failure, "");
    return sim;
}

struct sim *scene_open(unsigned nodes, unsigned threshold)
{
    return scene_open_family(FAMILY_RSA, nodes, threshold);
}

void scene_close(struct sim *sim)
{
    assert_string_equal(sim->failure, "");
    sim_free(sim);
}

void scene_tamper(struct sim *sim, bool (*tamper)(struct sim *sim, struct sim_packet *packet),
                  void *context)
{
    sim->network.tamper = tamper;
    sim->network.tamper_context = context;
}

const struct record *scene_adopted(const struct sim *sim)
{
    return ledger_adopted(sim, &sim->keys[0]->id)->record;
}

unsigned scene_shares(const struct sim *sim, unsigned index)
{
    return sim_disk_count(&sim->host[index].disk, STORE_SHARE);
}

static bool is_settled(const struct sim *sim, node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        const struct key *key = sim_node_key(sim, i, sim->keys[0]);
        if (key == NULL || key->held == NULL || key->held->lower != NULL || key->adopted == NULL ||
            !epoch_equal(&key->adopted->epoch, &key->held->record->epoch) ||
            !node_keyring(sim->host[i].node)->serving)
            return false;
    }
    return sim_converged(sim, sim->keys[0], nodes);
}

bool scene_settles(struct sim *sim, node_set nodes)
{
    SIM_RUN_UNTIL(sim, is_settled(sim, nodes), A_LONG_WHILE);
    assert_string_equal(sim->failure, "");
    return is_settled(sim, nodes);
}

void scene_reshare(struct sim *sim)
{
    struct error err;
    assert_ok(sim_reshare(sim, sim->keys[0], set_next(sim_running(sim), 0), &err), &err);
    assert_true(scene_settles(sim, sim_running(sim)));
}

void scene_reshare_past_rivals(struct sim *sim)
{
    struct error err;
    assert_ok(sim_reshare(sim, sim->keys[0], set_next(sim_running(sim), 0), &err), &err);
    scene_reshare(sim);
}

struct sim_call *scene_call_leader(struct sim *sim, unsigned leader)
{
    return sim_call(sim, &sim->cron.pin, leader, MESSAGE_RESHARE, SPAN_OF(sim->keys[0]->id.bytes));
}

void scene_wipe(struct sim *sim, unsigned index)
{
    sim_replace_disk(sim, index, NULL);
    assert_true(sim_start(sim, index));
}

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
    dice_fill(&descriptor.nonce, sizeof(descriptor.nonce));
    return (struct run_message){.descriptor = descriptor, .round = ROUND_INVITE};
}

void scene_send_run(struct sim *sim, unsigned from, node_set to, const struct run_message *run)
{
    struct buffer bytes = {0};
    put_run_message(&bytes, run);
    FOR_EACH_NODE (i, to) {
        SIM_RUN_UNTIL(sim, sim->host[from].node->mesh.peer[i].welcomed, A_LONG_WHILE);
        assert_true(sim->host[from].node->mesh.peer[i].welcomed);
        sim_inject(sim, sim_dialled_link(sim, from, i), buffer_span(&bytes));
    }
    buffer_free(&bytes);
}

/* A later item of a page overrides an earlier one. */
void packet_claim_epoch(const struct sim *sim, struct sim_packet *packet, const struct epoch *epoch)
{
    if (!packet_is(packet, MESSAGE_POLL, KIND_REPLY))
        return;
    struct buffer holdings = {0};
    put_holdings_header(&holdings, epoch, 0, false);
    put_epoch(&holdings, epoch);
    put_blob(&packet->bytes, sim->keys[0]->deal->fields.key_entry->encoded);
    put_nested(&packet->bytes, &holdings);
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
