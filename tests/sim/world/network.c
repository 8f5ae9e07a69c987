#include "world/actors.h"

#include "node/peers/mesh.h"
#include "node/signing/use_job.h"

#include <stdlib.h>
#include <string.h>

#define STALL_MAX 3000

/* Ends come in pairs, the dialler's first. An end's link_id is its position plus 1. */
struct link_end {
    unsigned owner;
    struct id pin;
    bool open;
    millis last_arrival;
    struct sim_call call; /* if an outsider owns it */
};

enum arrival_kind {
    ARRIVAL_DIAL,
    ARRIVAL_OPENED,
    ARRIVAL_MESSAGE,
    ARRIVAL_CLOSED
};

struct arrival {
    TAILQ_ENTRY(arrival) in_order;
    millis at;
    enum arrival_kind kind;
    link_id link; /* the receiver's */
    struct buffer bytes;
};

static struct link_end *end_of(const struct sim *sim, link_id link)
{
    return sim->network.ends[link - 1];
}

static link_id opposite(link_id link)
{
    return ((link - 1) ^ 1) + 1;
}

struct id sim_exporter(link_id link)
{
    struct id exporter = {0};
    link_id both_ends = (link - 1) | 1;
    memcpy(exporter.bytes, &both_ends, sizeof(both_ends));
    return exporter;
}

/* Queues something for the other end of the link. */
static void transmit(struct sim *sim, link_id from, enum arrival_kind kind, struct span bytes,
                     millis delay)
{
    struct sim_network *network = &sim->network;
    struct link_end *to = end_of(sim, opposite(from));
    if (set_has(network->unreachable[end_of(sim, from)->owner], to->owner))
        return;
    struct arrival *arrival = sim_allocate(sizeof(*arrival));
    delay += network->latency * (kind == ARRIVAL_OPENED ? 3 : 1);
    arrival->at = latest(to->last_arrival, sim->now + 1 + rng_below(network->jitter) + delay);
    arrival->kind = kind;
    arrival->link = opposite(from);
    put_span(&arrival->bytes, bytes);
    to->last_arrival = arrival->at;

    if (TAILQ_EMPTY(&network->arrivals))
        TAILQ_INIT(&network->arrivals);
    struct arrival *before = TAILQ_LAST(&network->arrivals, arrival_queue);
    while (before != NULL && before->at > arrival->at)
        before = TAILQ_PREV(before, arrival_queue, in_order);
    if (before != NULL)
        TAILQ_INSERT_AFTER(&network->arrivals, before, arrival, in_order);
    else
        TAILQ_INSERT_HEAD(&network->arrivals, arrival, in_order);
}

static link_id open_link(struct sim *sim, unsigned from, const struct id *pin, unsigned to)
{
    struct sim_network *network = &sim->network;
    if (network->end_count % 1024 == 0) {
        network->ends = reallocarray(network->ends, network->end_count + 1024, sizeof(void *));
        if (network->ends == NULL)
            abort();
    }
    link_id link = network->end_count + 1;
    for (size_t i = 0; i < 2; i++)
        network->ends[network->end_count++] = sim_allocate(sizeof(struct link_end));
    *end_of(sim, link) = (struct link_end){.owner = from, .pin = *pin, .open = true};
    end_of(sim, opposite(link))->owner = to;
    transmit(sim, link, ARRIVAL_DIAL, NO_BYTES, 0);
    return link;
}

static void close_end(struct sim *sim, link_id link)
{
    if (end_of(sim, link)->open)
        transmit(sim, link, ARRIVAL_CLOSED, NO_BYTES, 0);
    end_of(sim, link)->open = false;
}

void sim_break_link(struct sim *sim, link_id link)
{
    transmit(sim, link, ARRIVAL_CLOSED, NO_BYTES, 0);
    transmit(sim, opposite(link), ARRIVAL_CLOSED, NO_BYTES, 0);
}

void sim_inject(struct sim *sim, link_id link, struct span message)
{
    if (link != 0 && end_of(sim, link)->open)
        transmit(sim, link, ARRIVAL_MESSAGE, message, 0);
}

static void send_on(struct sim *sim, link_id link, struct span message)
{
    struct sim_network *network = &sim->network;
    if (link == 0 || !end_of(sim, link)->open)
        return;
    struct sim_packet packet = {
        .from = end_of(sim, link)->owner, .to = end_of(sim, opposite(link))->owner, .link = link};
    put_span(&packet.bytes, message);
    if (rng_per_mille(network->breaks))
        sim_break_link(sim, link);
    if ((network->tamper == NULL || network->tamper(sim, &packet)) &&
        !rng_per_mille(network->drops)) {
        packet.delay += rng_per_mille(network->stalls) ? rng_below(STALL_MAX) : 0;
        for (unsigned copies = 1U + rng_per_mille(network->duplicates); copies > 0; copies--)
            transmit(sim, link, ARRIVAL_MESSAGE, buffer_span(&packet.bytes), packet.delay);
    }
    buffer_free(&packet.bytes);
}

static link_id host_dials(void *context, const char *address)
{
    struct sim_host *host = context;
    unsigned to = SIM_OUTSIDER; /* which accepts no link */
    FOR_EACH_NODE (i, ALL_NODES)
        to = strcmp(host->sim->host[i].address, address) == 0 ? i : to;
    return open_link(host->sim, host->index, &host->credentials.identity.pin, to);
}

static void host_sends(void *context, link_id link, struct span message)
{
    struct sim_host *host = context;
    if (!host->disk.crashed)
        send_on(host->sim, link, message);
}

static void host_closes(void *context, link_id link)
{
    close_end(((struct sim_host *)context)->sim, link);
}

struct node_network network_of_host(struct sim_host *host)
{
    return (struct node_network){
        .context = host, .dial = host_dials, .send = host_sends, .close = host_closes};
}

void network_drop_host(struct sim *sim, unsigned index, bool tells_peers)
{
    for (link_id link = 1; link <= sim->network.end_count; link++) {
        if (end_of(sim, link)->owner != index)
            continue;
        if (tells_peers)
            close_end(sim, link);
        end_of(sim, link)->open = false;
    }
}

static void trace_message(struct sim *sim, unsigned from, unsigned to, struct span bytes)
{
    static const char *const kinds[] = {"request", "reply", "refusal"};
    struct message message;
    struct error err;
    sim_digest(sim, bytes);
    if (sim->options.trace != NULL && message_parse(bytes, &message, &err))
        (void)fprintf(sim->options.trace, "%7lld     %u > %u: %s of type %u, %zu bytes\n",
                      (long long)sim->now, from, to, kinds[message.kind], (unsigned)message.type,
                      bytes.len);
}

static void give_message(struct sim_host *host, link_id link, const struct link_peer *peer,
                         struct span bytes)
{
    struct message message;
    struct error err;
    if (!message_parse(bytes, &message, &err) || !message_is_use(&message)) {
        node_receive(host->node, link, peer, bytes, sim_host_now(host));
        return;
    }
    struct buffer reply = {0};
    struct use_job job;
    struct keyring *ring = node_keyring(host->node);
    use_job_begin(&job, ring, link, &peer->pin, &message, NULL, sim_host_now(host));
    use_job_compute(ring, &job, 1);
    enum use_outcome outcome = use_job_end(&job, ring, &reply);
    if (outcome == USE_REFUSED)
        sim_trace(host->sim, "n%u refuses a client: %s", host->index, job.err.text);
    audit_answer(host, bytes, buffer_span(&reply));
    if (outcome != USE_DEFERRED)
        send_on(host->sim, link, buffer_span(&reply));
    else
        node_receive(host->node, link, peer, bytes, sim_host_now(host));
    buffer_free(&reply);
}

static void give_to_node(struct sim_host *host, const struct arrival *arrival, const struct id *pin)
{
    struct sim *sim = host->sim;
    const struct link_peer peer = {*pin, sim_exporter(arrival->link), .speaks_v2 = true};
    if (arrival->kind == ARRIVAL_OPENED)
        node_link_opened(host->node, arrival->link, &peer, sim_host_now(host));
    else if (arrival->kind == ARRIVAL_CLOSED)
        node_link_closed(host->node, arrival->link, "the link closed", sim_host_now(host));
    else
        give_message(host, arrival->link, &peer, buffer_span(&arrival->bytes));
    host->wake_at = earliest(host->wake_at, sim->now + rng_below(sim->network.jitter));
}

static void give_to_outsider(struct sim_call *call, const struct arrival *arrival)
{
    call->closed |= arrival->kind == ARRIVAL_CLOSED;
    if (arrival->kind == ARRIVAL_MESSAGE) {
        put_blob(&call->replies, buffer_span(&arrival->bytes));
        call->reply_count++;
    }
}

static struct sim_host *deliver(struct sim *sim, const struct arrival *arrival)
{
    struct link_end *end = end_of(sim, arrival->link);
    const struct link_end *sender = end_of(sim, opposite(arrival->link));
    struct sim_host *host = &sim->host[end->owner];
    if (arrival->kind == ARRIVAL_DIAL && host->node != NULL) {
        end->open = true;
        end->pin = host->credentials.identity.pin;
        transmit(sim, arrival->link, ARRIVAL_OPENED, NO_BYTES, 0);
        return NULL;
    }
    if (!end->open) {
        if (arrival->kind != ARRIVAL_CLOSED)
            transmit(sim, arrival->link, ARRIVAL_CLOSED, NO_BYTES, 0); /* as TCP's reset */
        return NULL;
    }
    end->open = arrival->kind != ARRIVAL_CLOSED;
    if (arrival->kind == ARRIVAL_MESSAGE)
        trace_message(sim, sender->owner, end->owner, buffer_span(&arrival->bytes));
    if (end->owner == SIM_OUTSIDER) {
        give_to_outsider(&end->call, arrival);
        return NULL;
    }
    give_to_node(host, arrival, &sender->pin);
    return host;
}

millis network_next_arrival(const struct sim *sim)
{
    return TAILQ_EMPTY(&sim->network.arrivals) ? NEVER : TAILQ_FIRST(&sim->network.arrivals)->at;
}

static void discard(struct sim_network *network, struct arrival *arrival)
{
    TAILQ_REMOVE(&network->arrivals, arrival, in_order);
    buffer_free(&arrival->bytes);
    free(arrival);
}

struct sim_host *network_deliver_next(struct sim *sim)
{
    struct arrival *arrival = TAILQ_FIRST(&sim->network.arrivals);
    struct sim_host *host = deliver(sim, arrival);
    discard(&sim->network, arrival);
    return host;
}

void network_free(struct sim_network *network)
{
    while (!TAILQ_EMPTY(&network->arrivals))
        discard(network, TAILQ_FIRST(&network->arrivals));
    for (size_t i = 0; i < network->end_count; i++) {
        buffer_free(&network->ends[i]->call.replies);
        free(network->ends[i]);
    }
    free(network->ends);
}

void sim_partition(struct sim *sim, node_set side)
{
    sim_trace(sim, "the partition is now %#x", side);
    FOR_EACH_NODE (i, ALL_NODES)
        sim->network.unreachable[i] = set_has(side, i) ? ALL_NODES & ~side : side;
}

link_id sim_dialled_link(const struct sim *sim, unsigned from, unsigned to)
{
    const struct node *node = sim->host[from].node;
    return node != NULL && mesh_is_open(node, to) ? node->mesh.peer[to].current.link : 0;
}

struct sim_call *sim_call(struct sim *sim, const struct id *pin, unsigned node,
                          enum message_type type, struct span body)
{
    link_id link = open_link(sim, SIM_OUTSIDER, pin, node);
    struct buffer request = {0};
    put_request_header(&request, type, 1);
    put_span(&request, body);
    send_on(sim, link, buffer_span(&request));
    buffer_free(&request);
    end_of(sim, link)->call.link = link;
    return &end_of(sim, link)->call;
}

bool sim_await(struct sim *sim, struct sim_call *call, struct message *reply, struct error *err)
{
    SIM_RUN_UNTIL(sim, call->closed || call->reply_count > 0, SIM_PATIENCE);
    if (call->reply_count == 0)
        return FAIL(err, call->closed ? ERROR_UNREACHABLE : ERROR_TIMEOUT, "no reply");
    struct reader replies = reader_of(buffer_span(&call->replies));
    return message_parse(get_blob(&replies), reply, err) && message_is_granted(reply, err);
}

void sim_hang_up(struct sim *sim, struct sim_call *call)
{
    close_end(sim, call->link);
}
