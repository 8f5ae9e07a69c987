#include "node/host.h"

#include "node/roles.h"
#include "node/state.h"
#include "protocol/policy_message.h"

#include <stdarg.h>
#include <stdio.h>

#define ALARM_LOG_PERIOD 60000

void node_log(struct node *node, enum log_level level, const char *format, ...)
{
    char line[2 * ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    node->network.log(node->network.context, level, line);
}

/* A message that ran out of memory is lost like any other, and a timer recovers. */
void node_send(struct node *node, link_id link, struct buffer *message)
{
    if (!message->failed)
        node->network.send(node->network.context, link, buffer_span(message));
    buffer_free(message);
}

bool node_is_due(struct node *node, millis time)
{
    if (node->now >= time)
        return true;
    node->wake_at = earliest(node->wake_at, time);
    return false;
}

void node_wake_now(struct node *node)
{
    node->wake_at = earliest(node->wake_at, node->now);
}

void node_poll_soon(struct node *node)
{
    node->signals.wants_poll = true;
    node_wake_now(node);
}

void node_note_write_failure(struct node *node, const struct error *why)
{
    if (!node->write_failed)
        node_log(node, LOG_LEVEL_WARNING, "%s", why->text);
    node->write_failed = true;
    node->retry_writes_at = node->now + WRITE_RETRY_PERIOD;
}

node_set node_peers(const struct node *node)
{
    const struct roster *roster = &node->ring.roster;
    bool enrolled = id_compare_var(&roster->node[node->self].pin, &node->pin) == 0;
    return enrolled ? roster->nodes & ~node_bit(node->self) : 0;
}

node_set node_reachable(const struct node *node)
{
    return (node->peers.reachable & node_peers(node)) | node_bit(node->self);
}

node_set node_writable(const struct node *node)
{
    return node->peers.writable | (node->write_failed ? 0 : node_bit(node->self));
}

const char *node_name(const struct node *node, unsigned index)
{
    return set_has(node->ring.roster.nodes, index) ? node->ring.roster.node[index].name : "?";
}

void node_offer_config(struct node *node, link_id link, uint64_t their_version)
{
    const struct chain *chain = &node->ring.chain;
    struct span roster = node->ring.roster_entry->encoded;
    struct buffer offer = {0};
    if (chain_version(chain) == 0 && their_version == 0) {
        put_request_header(&offer, MESSAGE_ROSTER, 0);
        put_blob(&offer, roster);
    } else {
        put_request_header(&offer, MESSAGE_POLICY, 0);
        put_policy_exchange(&offer, chain, their_version, roster);
    }
    node_send(node, link, &offer);
}

/* A thief and the real node may take turns, so an alarm that keeps returning is not logged anew. */
void node_set_alarm(struct node *node, enum alarm alarm, unsigned peer, bool is_raised)
{
    static const struct {
        enum event_kind event;
        const char *text;
    } kinds[ALARM_COUNT] = {
        [ALARM_LINK] = {EVENT_LINK_ALARM, "link alarm: a proof of a link key failed"},
        [ALARM_POLICY_FORK] = {EVENT_POLICY_FORK, "policy fork: the policies differ"},
    };
    bool is_new = is_raised && !set_has(node->alarms[alarm], peer);
    node->alarms[alarm] =
        (node->alarms[alarm] & ~node_bit(peer)) | (is_raised ? node_bit(peer) : 0);
    if (!is_new || node->now < node->alarm_quiet_until[alarm][peer])
        return;
    node->alarm_quiet_until[alarm][peer] = node->now + ALARM_LOG_PERIOD;
    char name[PEER_NAME_SIZE];
    keyring_describe(&node->ring, &node->ring.roster.node[peer].pin, name);
    node_log(node, LOG_LEVEL_WARNING, "%s between this node and %s; see the runbook",
             kinds[alarm].text, name);
    keyring_report(&node->ring, &(struct node_event){kinds[alarm].event, .peer = name});
}
