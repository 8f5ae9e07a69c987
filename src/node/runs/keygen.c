#include "node/runs/keygen.h"

#include "crypto/context.h"
#include "crypto/hash.h"
#include "crypto/random.h"
#include "node/config/rights.h"
#include "node/peers/suspects.h"
#include "protocol/admin_message.h"

#define KEYGEN_LIFE 60000

void keygen_forget(struct keygen *keygen)
{
    buffer_free(&keygen->result.share);
    buffer_free(&keygen->result.commitments);
    *keygen = (struct keygen){0};
}

/* Other commitments may fit this node's share too, and heals of such an epoch could reveal it. */
bool keygen_has_made(const struct keygen *keygen, const struct record *record)
{
    return id_equal(&record->key.id, &keygen->key_id) &&
           group_of_key(&record->public_key) == keygen->plan.group &&
           record->epoch.threshold == keygen->plan.threshold &&
           span_equal_var(record->fields.commitments, buffer_span(&keygen->result.commitments));
}

void keygen_tick(struct node *node)
{
    if (node->keygen.admin_link != 0 && node_is_due(node, node->keygen.until))
        keygen_forget(&node->keygen);
}

static bool is_asked_for(const struct keygen *keygen, const struct descriptor *descriptor,
                         struct error *err)
{
    return (keygen->admin_link != 0 && id_equal(&descriptor->key_id, &keygen->key_id) &&
            id_equal(&descriptor->key_entry_hash, &keygen->terms) &&
            descriptor->members == keygen->plan.members) ||
           FAIL(err, ERROR_DENIED, "the admin has not asked it for this key");
}

static bool hash_commitments(const struct node *node, const struct run *run, unsigned member,
                             struct span part, struct id *hash)
{
    const struct feldman_plan *plan = &node->keygen.plan;
    struct reader in = reader_of(part);
    struct buffer text = {0};
    put_id(&text, &run->id);
    put_u8(&text, member);
    put_span(&text, get_span(&in, plan->threshold * plan->group->point_len));
    bool ok = !in.failed && !text.failed &&
              hash_in_domain("hermes keygen commitments", buffer_span(&text), hash);
    buffer_free(&text);
    return ok;
}

/* One run for each request, so that no member can try again until it likes the key. */
static bool begin(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    struct keygen *keygen = &node->keygen;
    struct id hash;
    (void)key;
    if (!is_asked_for(keygen, &run->descriptor, err) ||
        (keygen->started &&
         !FAIL(err, ERROR_CONFLICT, "it has already begun to generate this key")))
        return false;
    keygen->started = true;
    if (!feldman_draw_contribution(&keygen->plan, run->kept) ||
        !hash_commitments(node, run, node->self, buffer_span(&run->kept[node->self]), &hash))
        return FAIL_RANDOM(err);
    run_send(node, run, keygen->plan.members, 1, SPAN_OF(hash.bytes));
    return true;
}

static node_set senders(const struct node *node, const struct run *run, unsigned round)
{
    (void)node;
    return round <= 2 ? run->descriptor.members : 0;
}

static node_set find_broken_promises(const struct node *node, const struct run *run)
{
    node_set cheats = 0;
    FOR_EACH_NODE (i, run->descriptor.members) {
        struct id hash;
        if (!hash_commitments(node, run, i, buffer_span(&run->inbox[2][i]), &hash) ||
            !span_equal_var(SPAN_OF(hash.bytes), buffer_span(&run->inbox[1][i])))
            cheats |= node_bit(i);
    }
    return cheats;
}

static bool take_contributions(struct node *node, struct run *run, struct error *err)
{
    struct span parts[NODE_SLOTS];
    char names[NAME_LIST_SIZE];
    struct reshare_result sum = {.cheats = find_broken_promises(node, run)};
    run_spans(run->inbox[2], parts);
    run->done =
        sum.cheats == 0 && feldman_sum_contributions(&node->keygen.plan, node->self, parts, &sum);
    if (run->done) {
        node->keygen.result = sum;
        return true;
    }
    buffer_free(&sum.share);
    buffer_free(&sum.commitments);
    if (sum.cheats == 0)
        return FAIL_MEMORY(err);
    suspects_add(node, sum.cheats, "it sent a bad contribution to a new key");
    return FAIL(err, ERROR_WRONG_ANSWER, "a bad contribution came from %s",
                roster_names(&node->ring.roster, sum.cheats, names));
}

static bool step(struct node *node, struct node_key *key, struct run *run, struct error *err)
{
    (void)key;
    if (!is_asked_for(&node->keygen, &run->descriptor, err))
        return false;
    if (run->round == 2)
        return take_contributions(node, run, err);
    FOR_EACH_NODE (i, run->descriptor.members)
        run_send(node, run, node_bit(i), 2, buffer_span(&run->kept[i]));
    return true;
}

static void failed(struct node *node, const struct descriptor *descriptor, const struct id *run_id,
                   const struct error *why)
{
    (void)run_id;
    if (id_equal(&descriptor->key_id, &node->keygen.key_id) &&
        node->keygen.failure.code == ERROR_NONE)
        node->keygen.failure = *why;
}

const struct run_protocol keygen_protocol = {
    .name = "key generation",
    .payload_max = SHARING_PAYLOAD_MAX,
    .has_no_key = true,
    .begin = begin,
    .senders = senders,
    .step = step,
    .failed = failed,
};

static bool read_request(struct node *node, struct inbound_request *call, struct keygen *asked,
                         bool *leads, struct error *err)
{
    struct generate_request request;
    /* The terms are the request up to the byte that says who leads. */
    struct span terms = {call->message.body.rest.data, ID_LEN + 2};
    get_generate_request(&call->message.body, &request);
    *asked = (struct keygen){.admin_link = call->link,
                             .until = node->now + KEYGEN_LIFE,
                             .key_id = request.key_id,
                             .plan = {.group = group_of(request.group),
                                      .threshold = request.threshold,
                                      .members = node->ring.roster.nodes}};
    *leads = request.leads;
    bool has_nonce = call->role == ROLE_ISSUER && reader_has_more(&call->message.body);
    struct id nonce = has_nonce ? get_id(&call->message.body) : (struct id){0};
    return message_done(&call->message, err) &&
           rights_check_generation(node, call, &request.key_id, &nonce, err) &&
           (asked->plan.group != NULL ||
            FAIL(err, ERROR_UNSUPPORTED, "it does not know the curve")) &&
           scheme_check_generation(asked->plan.group->scheme, set_size(asked->plan.members),
                                   asked->plan.threshold, err) &&
           (hash_in_domain("hermes keygen terms", terms, &asked->terms) ||
            FAIL_OPENSSL(err, "hash"));
}

/* A run names every member's boot, which only a poll tells. */
static bool lead_when_informed(struct node *node, struct error *err)
{
    struct keygen *keygen = &node->keygen;
    struct id run_id;
    struct descriptor descriptor = {.kind = RUN_KEYGEN,
                                    .key_id = keygen->key_id,
                                    .key_entry_hash = keygen->terms,
                                    .members = keygen->plan.members};
    if (set_within(node_peers(node), node->peers.reachable))
        return run_launch(node, NULL, &descriptor, &run_id, err);
    node_poll_soon(node);
    return true;
}

bool keygen_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    struct keygen *keygen = &node->keygen;
    struct keygen asked;
    bool leads = false;
    if (!read_request(node, call, &asked, &leads, err))
        return false;
    if (!id_equal(&asked.terms, &keygen->terms)) {
        /* Issuers take no lock, so nothing else keeps one from ending another's generation. */
        if (call->role == ROLE_ISSUER && keygen->admin_link != 0 &&
            keygen->admin_link != call->link)
            return FAIL(err, ERROR_BUSY, "it is generating another key; try again");
        keygen_forget(keygen);
        *keygen = asked;
        node_poll_soon(node);
    }
    if (keygen->failure.code != ERROR_NONE) {
        *err = keygen->failure;
        return false;
    }
    put_blob(&call->reply, buffer_span(&keygen->result.commitments));
    return !leads || keygen->started || lead_when_informed(node, err);
}
