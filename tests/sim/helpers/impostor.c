#include "helpers/impostor.h"

#include <stdlib.h>

static void copy_credentials(struct credentials *to, const struct credentials *from)
{
    struct error err;
    *to = *from;
    to->chain = (struct chain){0};
    to->roster_entry = entry_parse(from->roster_entry->encoded, &err);
    sim_require(to->roster_entry != NULL && chain_copy(&to->chain, &from->chain, &err), &err);
}

struct node_copy *copy_node(const struct sim *sim, unsigned index)
{
    struct node_copy *copy = sim_allocate(sizeof(*copy));
    copy->index = index;
    copy_credentials(&copy->credentials, &sim->host[index].credentials);
    sim_disk_copy(&copy->disk, &sim->host[index].disk);
    return copy;
}

void copy_free(struct node_copy *copy)
{
    credentials_free(&copy->credentials);
    sim_disk_clear(&copy->disk);
    free(copy);
}

struct node_copy *copy_swap_in(struct sim *sim, const struct node_copy *copy)
{
    struct sim_host *host = &sim->host[copy->index];
    struct node_copy *before = copy_node(sim, copy->index);
    sim_replace_disk(sim, copy->index, &copy->disk);
    credentials_free(&host->credentials);
    copy_credentials(&host->credentials, &copy->credentials);
    assert_true(sim_start(sim, copy->index));
    return before;
}

void copy_put_back(struct sim *sim, struct node_copy *copy)
{
    copy_free(copy_swap_in(sim, copy));
    copy_free(copy);
}

static void overlook(struct link_proof *proof, const struct link_pair *pair)
{
    proof->their_verdict = LINK_ACCEPTED;
    proof->verified = pair->held_number;
    proof->is_refused = false;
    proof->renewals = 2;
}

static void drop_scruples(struct sim *sim, unsigned index)
{
    struct node *node = sim->host[index].node;
    FOR_EACH_NODE (i, node_peers(node)) {
        const struct link_pair *pair = link_pair_of(node, i);
        struct peer *peer = &node->mesh.peer[i];
        if (pair == NULL)
            continue;
        overlook(&peer->current.proof, pair);
        for (size_t n = 0; n < INBOUND_LINKS_MAX; n++)
            overlook(&peer->inbound[n].proof, pair);
    }
}

static bool hide_refusals(struct sim *sim, struct sim_packet *packet)
{
    struct message header;
    struct link_key_message message;
    struct error err;
    if (!set_has(*(const node_set *)sim->network.tamper_context, packet->to) ||
        !message_parse(buffer_span(&packet->bytes), &header, &err) ||
        header.type != MESSAGE_LINK_KEY || header.kind == KIND_REFUSAL)
        return true;
    size_t header_len = packet->bytes.len - header.body.rest.len;
    get_link_key_message(&header.body, &message);
    message.state.verdict = LINK_ACCEPTED;
    buffer_truncate(&packet->bytes, header_len);
    put_link_key_message(&packet->bytes, &message);
    return true;
}

void impostors_run(struct sim *sim, node_set impostors, millis duration)
{
    scene_tamper(sim, hide_refusals, &impostors);
    for (millis until = sim->now + duration; sim_step(sim, until);) {
        FOR_EACH_NODE (i, impostors)
            drop_scruples(sim, i);
    }
    scene_tamper(sim, NULL, NULL);
}

void scene_set_link_keys(struct sim *sim, bool are_on, node_set nodes)
{
    sim_set_policy(sim, (struct sim_policy){.admins = 1, .quorum = 1, .link_keys = are_on}, nodes);
}

node_set scene_alarmed_by(const struct sim *sim, unsigned index)
{
    node_set alarmed = 0;
    FOR_EACH_NODE (i, sim_running(sim))
        alarmed |= set_has(sim->host[i].node->alarms[ALARM_LINK], index) ? node_bit(i) : 0;
    return alarmed;
}

static bool are_connected(const struct sim *sim, node_set nodes)
{
    FOR_EACH_NODE (i, nodes) {
        struct node *node = sim->host[i].node;
        if (node == NULL || node->write_failed ||
            chain_version(&node->ring.chain) != chain_version(&sim->chain) ||
            !set_within(nodes, node_reachable(node) & node_writable(node)))
            return false;
        FOR_EACH_NODE (peer, nodes & ~node_bit(i)) {
            if (!mesh_is_proven(node, peer))
                return false;
        }
    }
    return true;
}

bool scene_connects(struct sim *sim, node_set nodes)
{
    SIM_RUN_UNTIL(sim, are_connected(sim, nodes), A_LONG_WHILE);
    assert_string_equal(sim->failure, "");
    return are_connected(sim, nodes);
}

void scene_replace(struct sim *sim, unsigned index)
{
    sim_change_roster(sim, node_bit(index), 0);
    sim_publish(sim, sim->roster_entry, sim_running(sim));
    assert_true(sim_start(sim, index));
}
