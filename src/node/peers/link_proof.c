#include "node/peers/link_proof.h"

#include "crypto/hash.h"
#include "node/peers/link_key_store.h"

#include <sodium.h>

/* A thief could finish a renewal that was pending when it took the keys, and leave no trace. */
#define RENEWALS_NEEDED 2

static struct proof_end in_present_era(struct proof_end end)
{
    uint64_t era = link_era(end.node);
    if (end.proof->era != era)
        *end.proof = (struct link_proof){.exporter = end.proof->exporter, .era = era};
    return end;
}

struct proof_end dialled_end(struct node *node, unsigned peer)
{
    struct dialled_link *link = &node->mesh.peer[peer].current;
    return in_present_era((struct proof_end){node, peer, link->link, true, &link->proof});
}

struct proof_end successor_end(struct node *node, unsigned peer)
{
    struct dialled_link *link = &node->mesh.peer[peer].successor;
    return in_present_era((struct proof_end){node, peer, link->link, true, &link->proof});
}

struct proof_end inbound_end(struct node *node, unsigned peer, struct inbound_link *slot)
{
    return in_present_era((struct proof_end){node, peer, slot->link, false, &slot->proof});
}

/* At first contact the key must be on disk before it is accepted. */
static enum link_verdict verdict_of(struct proof_end end, const struct link_pair *pair)
{
    if (pair != NULL && pair->stored_held_number != 0 && end.proof->verified == pair->held_number)
        return LINK_ACCEPTED;
    return end.proof->is_refused ? LINK_REFUSED : LINK_UNDECIDED;
}

bool proof_stands(struct proof_end end)
{
    return !chain_has_link_keys(&end.node->ring.chain) ||
           (end.proof->their_verdict == LINK_ACCEPTED &&
            verdict_of(end, link_pair_of(end.node, end.peer)) == LINK_ACCEPTED);
}

bool proof_is_settled(struct proof_end end)
{
    return !chain_has_link_keys(&end.node->ring.chain) ||
           (end.proof->sent.state.verdict == LINK_ACCEPTED && proof_stands(end));
}

bool proof_is_refused(struct proof_end end)
{
    return end.proof->is_refused || end.proof->their_verdict == LINK_REFUSED;
}

bool proof_has_lapsed(struct proof_end end)
{
    return end.proof->has_stood && !proof_stands(end) && !proof_is_refused(end);
}

bool proof_allows_secrets(struct proof_end end)
{
    if (!chain_has_link_keys(&end.node->ring.chain))
        return true;
    const struct link_pair *pair = link_pair_of(end.node, end.peer);
    return proof_stands(end) && end.proof->renewals >= RENEWALS_NEEDED &&
           pair->stored_held_number == pair->held_number;
}

static bool hash_claim(struct proof_end end, bool is_own, uint64_t number, struct id *hash)
{
    const struct id *own = &end.node->pin;
    const struct id *theirs = &end.node->ring.roster.node[end.peer].pin;
    struct buffer text = {0};
    put_id(&text, &end.proof->exporter);
    put_id(&text, is_own ? own : theirs);
    put_id(&text, is_own ? theirs : own);
    put_u8(&text, is_own == end.is_dialler);
    put_u64(&text, number);
    bool ok = !text.failed && hash_in_domain("hermes link key proof", buffer_span(&text), hash);
    buffer_free(&text);
    return ok;
}

/* Whether the peer's last message proves this key under this number. */
static bool has_proved(struct proof_end end, const struct id *key, uint64_t number)
{
    const struct link_key_message *theirs = &end.proof->theirs;
    uint64_t which = number - theirs->state.number;
    struct id hash;
    return which < theirs->state.key_count &&
           id_compare_var(&theirs->keys[which].public_key, key) == 0 &&
           hash_claim(end, false, number, &hash) &&
           crypto_sign_verify_detached(theirs->keys[which].signature, hash.bytes, ID_LEN,
                                       key->bytes) == 0;
}

static void ask(struct link_proof *proof, const struct link_pair *pair)
{
    proof->deciding_question = ++proof->question;
    proof->held_when_asked = pair->held_number;
}

/* A proof that was made before the key changed may lack it, so only a later one can fail. */
static void check(struct proof_end end, const struct link_pair *pair)
{
    struct link_proof *proof = end.proof;
    proof->checked = pair->held_number;
    if (has_proved(end, &pair->held, pair->held_number)) {
        proof->verified = pair->held_number;
        proof->is_refused = false;
    } else if (proof->held_when_asked != pair->held_number) {
        ask(proof, pair);
    } else if (proof->theirs.state.answer >= proof->deciding_question) {
        proof->is_refused = true;
        node_set_alarm(end.node, ALARM_LINK, end.peer, true);
    }
}

void proof_take_first_key(struct proof_end end)
{
    const struct link_key_message *theirs = &end.proof->theirs;
    struct link_pair *pair = link_pair_of(end.node, end.peer);
    if (pair == NULL || pair->held_number != 0 || end.proof->has_tried_first_key)
        return;
    end.proof->has_tried_first_key = true;
    if (!has_proved(end, &theirs->keys[0].public_key, theirs->state.number))
        return;
    link_pair_hold(end.node, pair, &theirs->keys[0].public_key, theirs->state.number);
    end.proof->verified = pair->held_number;
}

void proof_judge(struct proof_end end)
{
    struct link_proof *proof = end.proof;
    const struct link_pair *pair = link_pair_of(end.node, end.peer);
    if (pair == NULL)
        return;
    if (proof->theirs.state.key_count > 0 && proof->verified != pair->held_number &&
        proof->checked != pair->held_number)
        check(end, pair);
    if (!proof->has_stood && proof_stands(end))
        node_set_alarm(end.node, ALARM_LINK, end.peer, false);
    proof->has_stood = (proof->has_stood || proof_stands(end)) && !proof_is_refused(end);
}

bool proof_take(struct proof_end end, const struct link_key_message *message)
{
    struct link_proof *proof = end.proof;
    if (link_pair_of(end.node, end.peer) == NULL || message->state.era != proof->era)
        return false;
    proof->theirs = *message;
    proof->checked = 0;
    proof->has_tried_first_key = false;
    if (message->state.verdict != LINK_UNDECIDED)
        proof->their_verdict = message->state.verdict;
    if (message->state.verdict == LINK_REFUSED)
        node_set_alarm(end.node, ALARM_LINK, end.peer, true);
    return true;
}

static bool wants_renewal(struct proof_end end)
{
    const struct peer *peer = &end.node->mesh.peer[end.peer];
    return end.proof == &peer->current.proof && peer->awaits_renewal &&
           end.proof->renewals < RENEWALS_NEEDED;
}

void proof_take_offer(struct proof_end end)
{
    const struct link_key_message *offer = &end.proof->theirs;
    struct link_pair *pair = wants_renewal(end) ? link_pair_of(end.node, end.peer) : NULL;
    if (pair == NULL || !proof_stands(end) || offer->state.number != pair->held_number ||
        id_compare_var(&offer->keys[0].public_key, &pair->held) != 0 ||
        !has_proved(end, &offer->keys[1].public_key, pair->held_number + 1))
        return;
    link_pair_hold(end.node, pair, &offer->keys[1].public_key, pair->held_number + 1);
    end.proof->verified = pair->held_number;
    end.proof->renewals++;
    end.proof->renewed_at = end.node->now;
}

/*
 * The first offer goes with the verdict, and counts only if the dialler accepts too. Without the
 * proof of address, a thief anywhere could confirm a key that the real dialler has never seen.
 */
void proof_renew(struct proof_end end, bool has_proved_address)
{
    const struct link_key_state *theirs = &end.proof->theirs.state;
    struct link_pair *pair = link_pair_of(end.node, end.peer);
    if (verdict_of(end, pair) != LINK_ACCEPTED || proof_is_refused(end))
        return;
    if (has_proved_address && proof_stands(end))
        link_pair_promote(end.node, pair, &theirs->confirmed);
    if (theirs->wants_renewal)
        link_pair_draw_next(end.node, pair);
}

static struct link_key_state state_of(struct proof_end end, const struct link_pair *pair)
{
    const struct link_proof *proof = end.proof;
    struct link_key_state state = {
        .era = proof->era,
        .question = proof->question,
        .answer = proof->theirs.state.question,
        .verdict = verdict_of(end, pair),
        .wants_renewal = wants_renewal(end),
        .cannot_write = end.node->write_failed,
        .number = pair->own_stored > 0 ? pair->own_number : 0,
        .key_count = pair->own_stored,
    };
    if (end.is_dialler && state.verdict == LINK_ACCEPTED &&
        pair->stored_held_number == pair->held_number)
        state.confirmed = pair->held;
    return state;
}

/* A key signs once on each link. */
static bool sign(struct proof_end end, const struct link_key *key, uint64_t number,
                 struct signed_link_key *out)
{
    const struct link_key_message *sent = &end.proof->sent;
    uint64_t which = number - sent->state.number;
    struct id hash;
    if (which < sent->state.key_count) {
        *out = sent->keys[which];
        return true;
    }
    out->public_key = key->public_key;
    return hash_claim(end, true, number, &hash) &&
           crypto_sign_detached(out->signature, NULL, hash.bytes, ID_LEN, (const uint8_t *)key) ==
               0;
}

void proof_send(struct proof_end end)
{
    struct link_proof *proof = end.proof;
    const struct link_pair *pair = link_pair_of(end.node, end.peer);
    if (pair == NULL)
        return;
    if (end.is_dialler && proof->question == 0)
        ask(proof, pair);
    struct link_key_message message = {.state = state_of(end, pair)};
    if (!link_key_state_adds_to(&message.state, &proof->sent.state))
        return;
    for (unsigned i = 0; i < message.state.key_count; i++) {
        if (!sign(end, &pair->own[i], pair->own_number + i, &message.keys[i]))
            return;
    }
    struct buffer out = {0};
    if (end.is_dialler)
        put_request_header(&out, MESSAGE_LINK_KEY, 0);
    else
        put_reply_header(&out, &(struct message){.type = MESSAGE_LINK_KEY});
    put_link_key_message(&out, &message);
    node_send(end.node, end.link, &out);
    proof->sent = message;
    proof->sent_at = end.node->now;
}
