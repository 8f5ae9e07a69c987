#include "aux-daemon/telemetry/audit_fields.h"

#include <sodium.h>
#include <string.h>

#define REQUEST_ID_LEN 16

/* Leaves the field out if there are more bytes than any digest has. */
static void add_hex(json_t *object, const char *name, struct span bytes)
{
    static const char digits[] = "0123456789abcdef";
    char hex[2 * DIGEST_MAX];
    if (bytes.len > DIGEST_MAX)
        return;
    for (size_t i = 0; i < bytes.len; i++) {
        hex[2 * i] = digits[bytes.data[i] >> 4];
        hex[2 * i + 1] = digits[bytes.data[i] & 15];
    }
    (void)json_object_set_new(object, name, json_stringn(hex, 2 * bytes.len));
}

/* The input of a decryption, or of an operation that this node does not know, may be secret. */
static void describe_rsa(const struct use_request *use, struct buffer *common, json_t *line)
{
    const struct request *request = &use->request;
    if (request->operation == OPERATION_SIGN_PSS)
        put_blob(common, request->salt);
    put_blob(common, request->input);
    if (request->operation == OPERATION_SIGN_PKCS1 || request->operation == OPERATION_SIGN_PSS)
        add_hex(line, "digest", request->input);
}

static void describe_ecdsa(const struct use_request *use, struct buffer *common, json_t *line)
{
    put_id(common, &use->ticket.batch);
    put_u16(common, use->ticket.position);
    add_hex(line, "digest", use->request.input);
}

/* It signs the message itself, which must stay out of the log. */
static void describe_ed25519(const struct use_request *use, struct buffer *common, json_t *line)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    put_frost_request(common, &(struct frost_request){.list = use->frost.list});
    (void)crypto_hash_sha256(digest, use->request.input.data, use->request.input.len);
    add_hex(line, "digest", SPAN_OF(digest));
}

/*
 * Each adds the digest to the line. To `common` it adds only what must be the same on all nodes for
 * their answers to combine. A client could vary any other field from node to node, so that the
 * lines of one use would not join.
 */
static void (*const describers[])(const struct use_request *, struct buffer *common, json_t *) = {
    [FAMILY_RSA] = describe_rsa,
    [FAMILY_EC] = describe_ecdsa,
    [FAMILY_ED25519] = describe_ed25519,
};
_Static_assert(COUNT_OF(describers) == FAMILY_COUNT, "every key type needs a row");

void audit_add_use(json_t *line, const struct id *client, const struct use_request *use)
{
    struct buffer common = {0};
    struct id hash;
    put_id(&common, client);
    put_id(&common, &use->key_id);
    put_u8(&common, use->request.operation);
    describers[operation_family(use->request.operation)](use, &common, line);
    if (!common.failed && hash_in_domain("hermes request id", buffer_span(&common), &hash))
        add_hex(line, "request_id", (struct span){hash.bytes, REQUEST_ID_LEN});
    buffer_free(&common);
}

static void add_change(json_t *changes, const char *name, const char *how, const char *address,
                       const struct id *pin)
{
    json_t *change = json_pack("{ss ss ss*}", "name", name, "change", how, "address", address);
    if (pin != NULL)
        add_hex(change, "pin", SPAN_OF(pin->bytes));
    (void)json_array_append_new(changes, change);
}

void audit_add_roster_changes(json_t *line, const struct roster *before, const struct roster *after)
{
    json_t *changes = json_array();
    FOR_EACH_NODE (i, before->nodes) {
        if (roster_find_name(after, before->node[i].name) == 0)
            add_change(changes, before->node[i].name, "removed", NULL, NULL);
    }
    FOR_EACH_NODE (i, after->nodes) {
        const struct roster_node *node = &after->node[i];
        unsigned old = roster_find_name(before, node->name);
        if (old == 0 || !id_equal(&before->node[old].pin, &node->pin))
            add_change(changes, node->name, old == 0 ? "added" : "replaced", node->address,
                       &node->pin);
        else if (strcmp(before->node[old].address, node->address) != 0)
            add_change(changes, node->name, "moved", node->address, NULL);
    }
    if (!id_equal(&before->cron, &after->cron))
        add_change(changes, "(cron)", "replaced", NULL, &after->cron);
    (void)json_object_set_new(line, "changes", changes);
}
