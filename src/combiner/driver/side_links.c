#include "combiner/driver/side_links.h"

#include <stdlib.h>
#include <string.h>

struct side_link {
    LIST_ENTRY(side_link) in_lane;
    unsigned node;
    struct connection connection; /* with id 0 if there was no room, or it was given up */
    bool is_pinned;
    struct buffer held; /* requests, as blobs, until the peer has proved its key */
    struct buffer tags; /* of the requests that are out, as uint32_t */
    millis silent_since;
};

static atomic_uint in_process;

static void hang_up(struct side_link *side)
{
    if (side->connection.id != 0)
        in_process--;
    connection_close(&side->connection);
}

static void discard(struct side_link *side)
{
    hang_up(side);
    LIST_REMOVE(side, in_lane);
    buffer_free(&side->held);
    buffer_free(&side->tags);
    free(side);
}

static struct side_link *find(struct side_links *all, unsigned node, const struct id *pin)
{
    struct side_link *side = NULL;
    LIST_FOREACH (side, all, in_lane) {
        if (side->node == node && side->connection.id != 0 &&
            id_compare_var(&side->connection.dialler, pin) == 0)
            break;
    }
    return side;
}

/* Closes the idle link that was used longest ago, if it has to. */
static bool make_room(struct side_links *all, unsigned node)
{
    struct side_link *side = NULL;
    struct side_link *idlest = NULL;
    bool has_one = false;
    if (in_process < SIDE_LINKS_MAX)
        return true;
    LIST_FOREACH (side, all, in_lane) {
        idlest = side->tags.len == 0 ? side : idlest;
        has_one |= side->node == node && side->connection.id != 0;
    }
    if (idlest != NULL)
        discard(idlest);
    return idlest != NULL || !has_one;
}

static struct side_link *link_for(struct side_links *all, struct watch_set *set,
                                  struct link_set *links, unsigned node,
                                  const struct identity *sender)
{
    struct endpoints endpoints;
    struct side_link *side = find(all, node, &sender->pin);
    millis patience =
        side != NULL && side->is_pinned ? link_set_silence_max(links) : links->options.timeout;
    if (side != NULL && (side->tags.len == 0 || links->now < side->silent_since + patience)) {
        LIST_REMOVE(side, in_lane);
        return side;
    }
    if (side != NULL)
        hang_up(side);
    side = calloc(1, sizeof(*side));
    if (side == NULL)
        return NULL;
    side->node = node;
    if (make_room(all, node)) {
        (void)node_health_locate(links->health, node, &endpoints);
        connection_dial(&side->connection, set, sender, &endpoints);
        in_process++;
    }
    return side;
}

/* If memory runs out here, the core finds only that the node does not answer. */
void side_links_send(struct side_links *all, struct watch_set *set, struct link_set *links,
                     unsigned node, const struct identity *sender, struct buffer *request)
{
    struct message header;
    struct error ignored;
    struct side_link *side =
        !request->failed && message_parse(buffer_span(request), &header, &ignored)
            ? link_for(all, set, links, node, sender)
            : NULL;
    if (side == NULL) {
        buffer_free(request);
        return;
    }
    LIST_INSERT_HEAD(all, side, in_lane);
    if (side->tags.len == 0)
        side->silent_since = links->now;
    put_bytes(&side->tags, &header.tag, sizeof(header.tag));
    if (side->is_pinned)
        link_queue(side->connection.link, request);
    else
        put_nested(&side->held, request);
}

static void check_pin(struct side_link *side, const struct link_set *links)
{
    struct link *link = side->connection.link;
    if (side->is_pinned || id_is_zero(&link->peer))
        return;
    side->is_pinned = id_equal(&link->peer, &links->roster.node[side->node].pin);
    if (!side->is_pinned) {
        link_break(link, "its key is not the one in the roster");
        return;
    }
    for (struct reader in = reader_of(buffer_span(&side->held)); reader_has_more(&in);) {
        struct buffer request = {0};
        put_span(&request, get_blob(&in));
        link_queue(link, &request);
    }
    buffer_free(&side->held);
}

static bool take_tag(struct side_link *side, uint32_t tag)
{
    for (size_t at = 0; at < side->tags.len; at += sizeof(tag)) {
        if (memcmp(side->tags.data + at, &tag, sizeof(tag)) != 0)
            continue;
        memmove(side->tags.data + at, side->tags.data + side->tags.len - sizeof(tag), sizeof(tag));
        buffer_truncate(&side->tags, side->tags.len - sizeof(tag));
        return true;
    }
    return false;
}

static struct side_link *with_id(struct side_links *all, uint64_t id)
{
    struct side_link *side = LIST_FIRST(all);
    while (side != NULL && side->connection.id != id)
        side = LIST_NEXT(side, in_lane);
    return side;
}

/* The core may close the link at any message. */
void side_links_pump(struct side_links *all, struct link_set *links, uint64_t id, millis now)
{
    struct side_link *side = with_id(all, id);
    struct span bytes;
    if (side == NULL)
        return;
    connection_pump(&side->connection);
    check_pin(side, links);
    for (; side != NULL && side->is_pinned && link_next(side->connection.link, &bytes);
         side = with_id(all, id)) {
        struct message reply;
        struct error ignored;
        /* A refusal without a tag is the node's reason for hanging up. */
        if (!message_parse(bytes, &reply, &ignored) || !take_tag(side, reply.tag)) {
            link_break(side->connection.link, "it ended the key file's link");
            return;
        }
        side->silent_since = now;
        core_receive(links, side->node, bytes, now);
    }
}

/* Only a link that never opened says anything about the node. The others' requests are repeated. */
static bool has_failed(const struct side_link *side, struct error *why)
{
    if (side->connection.id == 0)
        error_set(why, ERROR_BUSY,
                  "it needs a link for each key file, and none is free; upgrade it");
    else if (!connection_is_broken(&side->connection, why))
        return false;
    why->code = side->is_pinned ? ERROR_BUSY : why->code;
    return true;
}

bool side_links_flush(struct side_links *all, struct link_set *links, millis now)
{
    bool has_lost = false;
    for (struct side_link *side = LIST_FIRST(all), *next = NULL; side != NULL; side = next) {
        struct error why;
        next = LIST_NEXT(side, in_lane);
        connection_flush(&side->connection);
        if (!has_failed(side, &why))
            continue;
        for (size_t at = 0; at < side->tags.len; at += sizeof(uint32_t)) {
            uint32_t tag = 0;
            memcpy(&tag, side->tags.data + at, sizeof(tag));
            core_lost(links, side->node, tag, &why, now);
            has_lost = true;
        }
        discard(side);
    }
    return has_lost;
}

void side_links_close(struct side_links *all, node_set nodes)
{
    for (struct side_link *side = LIST_FIRST(all), *next = NULL; side != NULL; side = next) {
        next = LIST_NEXT(side, in_lane);
        if (set_has(nodes, side->node))
            discard(side);
    }
}

void side_links_disown(struct side_links *all)
{
    struct side_link *side = NULL;
    LIST_FOREACH (side, all, in_lane)
        connection_disown(&side->connection);
}
