#include "combiner/policy_sync.h"

/* A policy that keeps the roster shows in no answer, so a process that stays has to ask. */
#define ROUTINE_PAUSE 60000
/* A liar can offer a roster with every answer. */
#define NEWER_ROSTER_PAUSE 1000

void policy_sync_ask(struct link_set *links, unsigned node)
{
    struct shared_link *link = &links->link[node];
    if (!link->speaks_v2 || link->policy_tag != 0)
        return;
    struct buffer out = {0};
    link->policy_tag = link_set_next_tag(links);
    link->policy_due_at = links->now + ROUTINE_PAUSE;
    link->may_have_roster = false;
    put_request_header(&out, MESSAGE_POLICY, link->policy_tag);
    link->asked_version = node_health_put_exchange(links->health, false, &out);
    links->network.send(links->network.context, node, NULL, &out);
}

void policy_sync_ask_if_due(struct link_set *links, unsigned node)
{
    const struct shared_link *link = &links->link[node];
    millis sooner = link->may_have_roster ? ROUTINE_PAUSE - NEWER_ROSTER_PAUSE : 0;
    if (links->now + sooner >= link->policy_due_at)
        policy_sync_ask(links, node);
}

node_set policy_sync_pending(const struct link_set *links)
{
    node_set pending = 0;
    FOR_EACH_NODE (i, links->roster.nodes) {
        millis asked_at = links->link[i].policy_due_at - ROUTINE_PAUSE;
        if (links->link[i].policy_tag != 0 && links->now < asked_at + link_set_silence_max(links))
            pending |= node_bit(i);
    }
    return pending;
}

/* The chain may also have grown through another link, whose reply had the same policy. */
bool policy_sync_take(struct link_set *links, unsigned node, struct message *reply,
                      struct error *err)
{
    struct policy_exchange theirs;
    uint64_t version = 0;
    if (!message_is_granted(reply, err))
        return false;
    get_policy_exchange(&reply->body, &theirs);
    if (!message_done(reply, err) ||
        !node_health_take_exchange(links->health, &theirs, &version, err))
        return false;
    if (version > links->link[node].asked_version && version < theirs.head.version)
        policy_sync_ask(links, node);
    return true;
}
