/* What donors record of heals, how they ration them, and whose word makes a suspect. */
#include "helpers/packet.h"

#include "node/runs/donations.h"
#include "protocol/history_message.h"

#include <string.h>

#define DONORS (node_bit(1) | node_bit(2))
#define TARGET 3
#define A_MINUTE 60000

static unsigned count_lines(const struct sim *sim, unsigned index, const char *text)
{
    struct span log = buffer_span(&sim->host[index].log);
    size_t len = strlen(text);
    unsigned count = 0;
    for (size_t at = 0; at + len <= log.len; at++)
        count += memcmp(log.data + at, text, len) == 0;
    return count;
}

/* Counts node 1's donations, each of which must be on record by the time that it leaves. */
static bool count_donations(struct sim *sim, struct sim_packet *packet)
{
    unsigned *sent = sim->network.tamper_context;
    struct run_message run;
    if (packet->from == 1 && packet_read_run(packet, RUN_HEAL, 2, &run)) {
        assert_int_equal(count_lines(sim, 1, "donating to a heal of node n3"), ++*sent);
        assert_int_equal(donations_to(sim->host[1].node, TARGET)->count, *sent);
    }
    return true;
}

static void ask_for_heal(struct sim *sim, unsigned asker, const struct sim_key *key)
{
    static uint64_t attempts;
    const struct node_key *own = sim_node_key(sim, 1, key);
    struct run_message invitation = scene_invitation(sim, RUN_HEAL, TARGET, DONORS);
    invitation.descriptor.key_id = key->id;
    invitation.descriptor.key_entry_hash = own->item->entry->hash;
    invitation.descriptor.epoch_id = own->adopted->epoch.id;
    attempts++;
    memcpy(&invitation.descriptor.nonce, &attempts, sizeof(attempts));
    scene_send_run(sim, asker, DONORS & ~node_bit(asker), &invitation);
    sim_run(sim, 50);
}

static void ask_for_a_minute(struct sim *sim, unsigned asker, const struct sim_key *key)
{
    for (millis until = sim->now + A_MINUTE; sim->now < until;)
        ask_for_heal(sim, asker, key);
}

TEST(endless_heals_are_rationed_and_each_donation_is_on_record_before_it_leaves)
{
    unsigned sent = 0;
    struct sim *sim = scene_open(3, 2);
    const struct sim_key *other = sim_split(sim, FAMILY_RSA, 2);
    scene_tamper(sim, count_donations, &sent);
    ask_for_a_minute(sim, TARGET, sim->keys[0]);
    assert_in_range(sent, 4 + 16, 4 + 16 + A_MINUTE / 5000);
    assert_int_equal(count_lines(sim, 1, "repeated"), sent - 1);
    assert_true(sim_logged(sim, 1, "keeps asking for the same shares"));

    /* Another key neither waits for that ration nor brings one of its own. */
    unsigned before = sent;
    for (unsigned n = 0; n < 20; n++)
        ask_for_heal(sim, TARGET, other);
    assert_in_range(sent - before, 4, 5);

    /* A new epoch is no repeat. */
    scene_reshare(sim);
    before = sent;
    for (unsigned n = 0; n < 4; n++)
        ask_for_heal(sim, TARGET, sim->keys[0]);
    assert_int_equal(sent - before, 4);
    scene_close(sim);
}

TEST(a_donor_cannot_use_up_the_ration_of_the_target)
{
    unsigned sent = 0;
    struct sim *sim = scene_open(3, 2);
    scene_tamper(sim, count_donations, &sent);
    ask_for_a_minute(sim, 2, sim->keys[0]);
    assert_in_range(sent, 4 + 16, 4 + 16 + A_MINUTE / 5000);
    unsigned before = sent;
    for (unsigned n = 0; n < 20; n++)
        ask_for_heal(sim, TARGET, sim->keys[0]);
    assert_int_equal(sent - before, 20);
    scene_close(sim);
}

static struct history history;

/* Appends the reply's body, and decodes it into `history`. */
static void fetch_history(struct sim *sim, struct buffer *body)
{
    struct error err;
    struct message reply;
    struct sim_call *call = sim_call(sim, &sim->cron.pin, 1, MESSAGE_HISTORY, NO_BYTES);
    SIM_RUN_UNTIL(sim, call->reply_count > 0, A_LONG_WHILE);
    struct reader replies = reader_of(buffer_span(&call->replies));
    assert_true(message_parse(get_blob(&replies), &reply, &err));
    put_span(body, reply.body.rest);
    assert_true(history_decode(&history, &reply.body, &err));
}

static bool decodes(struct span body)
{
    struct error err;
    struct reader in = reader_of(body);
    return history_decode(&history, &in, &err);
}

TEST(a_history_has_ages_whatever_the_date_and_refuses_what_is_malformed)
{
    struct buffer body = {0};
    struct sim *sim = scene_open(3, 2);
    ask_for_heal(sim, TARGET, sim->keys[0]);
    sim->host[1].node->date_offset -= (millis)1000 * A_MINUTE;
    sim_run(sim, A_MINUTE);
    fetch_history(sim, &body);
    assert_int_equal(history.count, 1);
    assert_int_equal(history.notes[0].node, TARGET);
    assert_in_range(history.notes[0].age, A_MINUTE, A_MINUTE + 1000);
    assert_string_equal(history.notes[0].name, sim->keys[0]->name);

    enum {
        KIND_AT = 8,
        NODE_AT,
        AGE_AT
    };
    /* It may end only before one of its two notes, the donation and the version. */
    unsigned endings = 0;
    for (size_t len = 0; len < body.len; len++)
        endings += decodes((struct span){body.data, len});
    assert_int_equal(endings, 2);
    assert_true(decodes((struct span){body.data, KIND_AT}));
    body.data[NODE_AT] = MAX_NODES + 1;
    assert_false(decodes(buffer_span(&body)));
    body.data[NODE_AT] = TARGET;
    body.data[AGE_AT] = 0x80;
    assert_false(decodes(buffer_span(&body)));
    body.data[AGE_AT] = 0;
    body.data[KIND_AT] = 99;
    assert_true(decodes(buffer_span(&body)));
    assert_int_equal(history.count, 0);
    buffer_free(&body);
    scene_close(sim);
}

static node_set suspects_after_accusation(struct sim *sim, const struct sim_key *key)
{
    struct use_reply replies[NODE_SLOTS];
    static const uint8_t digest[32];
    struct use_request use = {.key_id = key->id,
                              .request = {.operation = OPERATION_SIGN_PKCS1,
                                          .hash = HASH_SHA256,
                                          .input = SPAN_OF(digest)},
                              .accused = node_bit(TARGET)};
    sim_ask(sim, key, &use, node_bit(1), replies);
    sim_run(sim, A_LONG_WHILE);
    return suspects_now(sim->host[1].node);
}

TEST(accusations_expire_and_do_not_pass_to_a_successor)
{
    struct sim *sim = scene_open(3, 2);
    const struct sim_key *other = sim_split(sim, FAMILY_RSA, 2);
    assert_int_equal(suspects_after_accusation(sim, sim->keys[0]), 0);
    sim_run(sim, (millis)15 * A_MINUTE);
    assert_int_equal(suspects_after_accusation(sim, other), 0);
    assert_int_equal(suspects_after_accusation(sim, sim->keys[0]), node_bit(TARGET));

    sim_change_roster(sim, node_bit(TARGET), 0);
    assert_true(sim_start(sim, TARGET));
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(suspects_now(sim->host[1].node), 0);
    scene_close(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            endless_heals_are_rationed_and_each_donation_is_on_record_before_it_leaves),
        cmocka_unit_test(a_donor_cannot_use_up_the_ration_of_the_target),
        cmocka_unit_test(a_history_has_ages_whatever_the_date_and_refuses_what_is_malformed),
        cmocka_unit_test(accusations_expire_and_do_not_pass_to_a_successor),
    };
    return RUN_TESTS(tests);
}
