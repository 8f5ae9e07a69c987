/*
 * Replies as a combiner reads them. The real combiner asks the simulator's nodes, and the input
 * edits the frames that come back. Each operation must end within its time-out, with a signature
 * that OpenSSL accepts or with an error.
 */
#include "fuzz.h"

#include "link/link.h"
#include "world/client.h"
#include "world/policy.h"

#define TIMEOUT 500

/* What the nodes have and the key file lacks. */
enum {
    NEWER_ROSTER = 1,
    NEWER_POLICIES = 2,
    NEWS_COUNT = 4
};

static struct sim_client *client;
static struct edits edits;

/* A link with no socket, which only cuts one node's edited bytes into messages again. */
static struct stream {
    link_id id;
    struct link link;
} streams[NODE_SLOTS];

static void restart(struct stream *stream, link_id id)
{
    buffer_free(&stream->link.in);
    *stream = (struct stream){id, {.state = LINK_OPEN, .frame_max = FRAME_MAX_SMALL}};
}

/* Leaves the last whole message in the packet, and sends any before it. False if there is none. */
static bool unframe(struct sim *sim, struct link *link, struct sim_packet *packet)
{
    bool any = false;
    for (struct span message; link_next(link, &message); any = true) {
        if (any)
            sim_inject(sim, packet->link, buffer_span(&packet->bytes));
        buffer_truncate(&packet->bytes, 0);
        put_span(&packet->bytes, message);
    }
    if (link->state == LINK_BROKEN)
        sim_break_link(sim, packet->link);
    return any;
}

static bool edit_reply(struct sim *sim, struct sim_packet *packet)
{
    struct stream *stream = &streams[packet->from];
    if (packet->to != SIM_OUTSIDER)
        return true;
    if (stream->id != packet->link) { /* the first reply stands for the TLS handshake */
        restart(stream, packet->link);
        return true;
    }
    struct buffer frame = {0};
    put_blob(&frame, buffer_span(&packet->bytes));
    struct delivery delivery = edits_apply(&edits, &frame);
    fuzz_sign_entries(&frame, &sim->admin);
    for (unsigned i = 0; i < delivery.copies; i++)
        put_span(&stream->link.in, buffer_span(&frame));
    buffer_free(&frame);
    packet->delay = delivery.delay;
    return unframe(sim, &stream->link, packet);
}

static bool signs(const struct sim_key *key, unsigned at_once)
{
    bool ok = sim_client_signs(client, key, at_once);
    if (!ok)
        fuzz_check_error(&client->err);
    return ok;
}

bool fuzz_one(struct span input)
{
    struct reader in = reader_of(input);
    struct sim *sim = fuzz_cluster(get_u8(&in) % KEY_KIND_COUNT);
    client =
        sim_client_new(sim, (struct combiner_options){.timeout = TIMEOUT, .hedge = TIMEOUT / 10});
    unsigned news = get_u8(&in);
    for (unsigned n = 0; (news & NEWER_POLICIES) != 0 && n < 2; n++)
        sim_set_policy(sim, (struct sim_policy){.admins = 0x6, .quorum = 2}, sim->roster.nodes);
    if ((news & NEWER_ROSTER) != 0) {
        sim_change_roster(sim, 0, 0);
        sim_publish(sim, sim->roster_entry, sim->roster.nodes);
    }
    edits = (struct edits){.script = in};
    sim->network.tamper = edit_reply;
    bool ok = signs(sim->keys[0], 1);
    ok &= signs(sim->keys[0], 2);
    FOR_EACH_NODE (i, ALL_NODES)
        restart(&streams[i], 0);
    sim_client_free(client);
    fuzz_cluster_free(sim);
    return ok;
}

void fuzz_make_seeds(void)
{
    for (unsigned n = 0; n < NEWS_COUNT * KEY_KIND_COUNT; n++) {
        struct buffer input = {0};
        put_u8(&input, n / NEWS_COUNT);
        put_u8(&input, n % NEWS_COUNT);
        put_idle_edits(&input, 1);
        fuzz_seed(&input);
    }
    struct buffer ruined = {0};
    put_u8(&ruined, KEY_D_RSA);
    put_u8(&ruined, false);
    put_ruinous_edits(&ruined);
    fuzz_seed(&ruined);
}
