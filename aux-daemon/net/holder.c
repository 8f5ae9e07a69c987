#include "aux-daemon/net/holder.h"

#include "node/roles.h"
#include "protocol/message.h"

bool holder_gets_secrets(const struct connection *connection)
{
    return connection->role == ROLE_NODE || connection->role == ROLE_ADMIN ||
           connection->role == ROLE_ISSUER;
}

bool holder_is_dialler(const struct connection *connection)
{
    return connection->role != ROLE_UNKNOWN &&
           id_compare_var(&connection->holder, &connection->link->peer) == 0;
}

static enum role role_now(const struct connection *connection, const struct id *pin)
{
    struct keyring *ring = node_keyring(connection->all->threads->node);
    keyring_lock(ring);
    enum role role = keyring_role(ring, pin);
    keyring_unlock(ring);
    return role;
}

static void give_role(struct connection *connection, enum role role, const struct id *holder)
{
    connection->role = role;
    connection->holder = *holder;
    /* The node is not told when a client's link closes, so it may bind no rights to one. */
    if (role == ROLE_CLIENT)
        connection->peer.exporter = (struct id){0};
    else
        connection->link->frame_max = FRAME_MAX;
    if (holder_gets_secrets(connection))
        link_keep_no_buffers(connection->link);
    if (!connection->dialled)
        admission_count(connection);
}

/* A pin may become known while the link is open, through a roster that the peer itself brings. */
bool holder_check_pin(struct connection *connection)
{
    if (connection->role != ROLE_UNKNOWN || !connection->opened)
        return connection->role != ROLE_UNKNOWN;
    enum role role = role_now(connection, &connection->link->peer);
    if (role != ROLE_UNKNOWN)
        give_role(connection, role, &connection->link->peer);
    return role != ROLE_UNKNOWN;
}

/* A key file may have attached before this node had its entry. */
bool holder_check_attached(struct connection *connection)
{
    const struct id *client = attached_find_client(&connection->attached);
    if (client != NULL)
        give_role(connection, ROLE_CLIENT, client);
    return client != NULL;
}

/* When its holder is revoked, a link passes to any valid key file that uses it. */
bool holder_keep(struct connection *connection)
{
    if (role_now(connection, &connection->holder) != ROLE_UNKNOWN)
        return true;
    const struct id *dialler = &connection->link->peer;
    const struct id *heir = role_now(connection, dialler) == ROLE_CLIENT
                                ? dialler
                                : attached_find_client(&connection->attached);
    if (heir == NULL || connection->role != ROLE_CLIENT)
        return false;
    connection->holder = *heir;
    return admission_place(connection);
}

static bool check_proof(struct connection *connection, const struct attachment *attachment,
                        struct sender *sender)
{
    struct attached *attached = &connection->attached;
    if (id_is_zero(&attached->exporter) && !link_export(connection->link, &attached->exporter)) {
        link_break(connection->link, "out of memory");
        return false;
    }
    enum attach_verdict verdict = attached_check(attached, attachment);
    if (verdict == ATTACH_FALSE) {
        link_break(connection->link, "a key file's proof is false or missing");
        return false;
    }
    sender->is_unchecked = verdict == ATTACH_UNCHECKED;
    if (sender->is_unchecked)
        return true;
    sender->pin = attachment->pin;
    sender->role = verdict == ATTACH_CLIENT ? ROLE_CLIENT : ROLE_UNKNOWN;
    if (verdict == ATTACH_CLIENT && connection->role == ROLE_UNKNOWN)
        give_role(connection, ROLE_CLIENT, &attachment->pin);
    return true;
}

/*
 * False if it has broken the link. An attachment that is malformed, or on a link of another role,
 * leaves the request with the link's own pin, and use_job_begin refuses it.
 */
bool holder_find_sender(struct connection *connection, struct span bytes, struct sender *sender)
{
    struct message message;
    struct error ignored;
    struct attachment attachment;
    *sender = (struct sender){.pin = connection->peer.pin, .role = connection->role};
    if (connection->dialled || !message_parse(bytes, &message, &ignored))
        return true;
    /* The key files that go on using the link must still hear of new rosters and policies. */
    if (connection->role == ROLE_CLIENT &&
        (message.type == MESSAGE_ROSTER || message.type == MESSAGE_POLICY) &&
        holder_keep(connection))
        sender->pin = connection->holder;
    else if (connection->role == ROLE_CLIENT && !holder_is_dialler(connection) &&
             role_now(connection, &sender->pin) != ROLE_CLIENT)
        sender->role = ROLE_UNKNOWN;
    if (message.type != MESSAGE_USE_AS || message.kind != KIND_REQUEST ||
        (connection->role != ROLE_CLIENT && connection->role != ROLE_UNKNOWN))
        return true;
    connection->is_shared = sender->is_shared_use = true;
    get_attachment(&message.body, &attachment);
    return message.body.failed || id_compare_var(&attachment.pin, &sender->pin) == 0 ||
           check_proof(connection, &attachment, sender);
}
