/* Tickets, and what a node keeps of its batches. Presignature n is filled with the byte n + 1. */
#include "crypto/ecdsa/sign.h"
#include "crypto/random.h"
#include "node/presign/refill.h"
#include "node/presign/reserve.h"
#include "node/signing/use_job.h"
#include "support/unit.h"

#define SELF 1
#define SIGNERS 0x3U
/* The batches that one leader has room for, and more than that. */
#define ROOM 100
#define FLOOD 200

static struct node *bare_node(void)
{
    struct node *node = calloc(1, sizeof(*node));
    assert_non_null(node);
    keyring_init(&node->ring, &(struct id){0}, NULL);
    node->limits.stock_bytes = (size_t)3 * ROOM * BATCH_SECRET_BYTES;
    node->self = SELF;
    node->ring.roster.nodes = 0x7;
    return node;
}

static struct node_key *add_key(struct node *node)
{
    struct config_item *item = calloc(1, sizeof(*item));
    assert_non_null(item);
    item->key = calloc(1, sizeof(*item->key));
    assert_non_null(item->key);
    *item->key = (struct node_key){.entry.scheme = &scheme_ecdsa,
                                   .signer = &ecdsa_signer,
                                   .signer_state = stock_new(&node->ring, item->key)};
    assert_true(random_bytes(&item->subject, sizeof(item->subject)));
    assert_true(table_insert(&node->ring.items, item));
    return item->key;
}

static void free_node(struct node *node)
{
    keyring_destroy(&node->ring);
    free(node);
}

static void add_batch(struct node *node, struct node_key *key, unsigned leader, unsigned size)
{
    struct buffer tags = {0};
    struct buffer presignatures = {0};
    struct batch header = {.curve = curve_of(CURVE_P256),
                           .leader = leader,
                           .signers = node_bit(SELF) | node_bit(leader == SELF ? 2 : leader),
                           .size = size,
                           .unissued = leader == SELF ? size : 0,
                           .made_at = node->now++};
    size_t len = presignature_len(header.curve);
    assert_true(random_bytes(&header.id, sizeof(header.id)));
    for (unsigned n = 0; n < size; n++) {
        assert_true(random_bytes(buffer_extend(&tags, TICKET_TAG_LEN), TICKET_TAG_LEN));
        memset(buffer_extend(&presignatures, len), (int)n + 1, len);
    }
    struct batch *batch = batch_new(&header, buffer_span(&tags), buffer_span(&presignatures));
    assert_non_null(batch);
    buffer_free(&tags);
    buffer_free(&presignatures);
    struct error err;
    assert_true(batch_store(node, key, batch, &err));
}

static unsigned count_batches(const struct node_key *key, unsigned leader)
{
    unsigned count = 0;
    const struct batch *batch = NULL;
    TAILQ_FOREACH (batch, &stock_of(key)->batches, in_stock)
        count += batch->leader == leader;
    return count;
}

static bool redeems(struct node_key *key, struct ticket ticket)
{
    struct buffer presignature = {0};
    bool found = stock_redeem(key, &ticket, &presignature) != NULL;
    assert_int_equal(presignature.len > 0, found);
    for (size_t i = 0; i < presignature.len; i++)
        assert_int_equal(presignature.data[i], ticket.position + 1);
    buffer_free(&presignature);
    return found;
}

TEST(a_ticket_is_issued_once_and_redeemed_once_and_leaves_zeros)
{
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    add_batch(node, key, 3, BATCH_MAX);
    assert_int_equal(stock_issue(key, 0).signers, 0);
    add_batch(node, key, SELF, BATCH_MAX);
    assert_int_equal(stock_issue(key, node_bit(2)).signers, 0);
    for (unsigned n = 0; n < BATCH_MAX; n++) {
        struct ticket ticket = stock_issue(key, node_bit(SELF) | node_bit(3));
        assert_int_equal(ticket.signers, SIGNERS);
        assert_true(redeems(key, ticket));
        assert_false(redeems(key, ticket));
    }
    assert_int_equal(stock_issue(key, 0).signers, 0);
    struct batch *batch = TAILQ_LAST(&stock_of(key)->batches, batch_list);
    static const uint8_t zeros[PRESIGNATURE_MAX_LEN];
    for (size_t n = 0; n < BATCH_MAX; n++)
        assert_memory_equal(batch_ciphertext(batch, n), zeros, presignature_len(batch->curve));
    assert_memory_equal(batch->secret->key, zeros, IDLE_KEY_LEN);
    batches_drop_spent(node, key);
    assert_int_equal(count_batches(key, SELF), 0);
    assert_int_equal(count_batches(key, 3), 1);
    free_node(node);
}

TEST(a_guessed_ticket_gets_nothing_and_burns_nothing)
{
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    add_batch(node, key, SELF, 2);
    struct ticket own = stock_issue(key, 0);
    struct ticket others = stock_issue(key, 0);
    struct ticket guesses[] = {own, own, others, others};
    guesses[0].position = others.position;
    guesses[1].position = 2;
    guesses[2].tag[TICKET_TAG_LEN - 1] ^= 1;
    guesses[3].batch.bytes[0] ^= 1;
    for (size_t n = 0; n < COUNT_OF(guesses); n++)
        assert_false(redeems(key, guesses[n]));
    assert_false(redeems(add_key(node), others));
    assert_true(redeems(key, others));
    free_node(node);
}

TEST(a_batch_dies_with_its_epoch_with_a_signer_and_with_age)
{
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    add_batch(node, key, SELF, 4);
    struct ticket ticket = stock_issue(key, 0);
    key->adopted = &(struct record){.epoch.number = 1};
    assert_false(redeems(key, ticket));
    assert_int_equal(stock_issue(key, 0).signers, 0);
    batches_drop_spent(node, key);
    key->adopted = NULL;
    assert_int_equal(count_batches(key, SELF), 0);

    add_batch(node, key, SELF, 4);
    add_batch(node, key, 3, 4);
    batches_drop_lost(node, SELF, node_bit(3));
    assert_int_equal(count_batches(key, 3), 0);
    batches_drop_old(node);
    assert_int_equal(count_batches(key, SELF), 1);
    node->now += 600000;
    batches_drop_old(node);
    assert_int_equal(count_batches(key, SELF), 0);
    free_node(node);
}

TEST(a_leader_that_floods_pushes_out_only_its_own_batches)
{
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    add_batch(node, key, SELF, 4);
    for (int n = 0; n < FLOOD; n++)
        add_batch(node, key, 3, 1);
    assert_int_equal(count_batches(key, 3), ROOM);
    for (int n = 0; n < FLOOD; n++)
        add_batch(node, add_key(node), 3, BATCH_MAX);
    assert_int_equal(count_batches(key, 3), 0);
    assert_int_equal(count_batches(key, SELF), 1);
    free_node(node);
}

TEST(a_key_whose_stock_is_pushed_out_is_not_refilled_until_its_next_use)
{
    struct node *node = bare_node();
    struct node_key *first = add_key(node);
    refill_note_peer_demand(node, first);
    add_batch(node, first, SELF, BATCH_MAX);
    for (int n = 0; n < FLOOD && count_batches(first, SELF) > 0; n++) {
        assert_true(stock_of(first)->is_in_use);
        add_batch(node, add_key(node), SELF, BATCH_MAX);
    }
    assert_int_equal(count_batches(first, SELF), 0);
    assert_false(stock_of(first)->is_in_use);
    free_node(node);
}

TEST(a_presignature_rests_encrypted_and_a_restored_copy_is_not_answered)
{
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    add_batch(node, key, SELF, 2);
    add_batch(node, key, SELF, 2);
    struct batch *batch = TAILQ_FIRST(&stock_of(key)->batches);
    size_t len = presignature_len(batch->curve);
    uint8_t copy[PRESIGNATURE_MAX_LEN];
    memset(copy, 1, len);
    assert_memory_not_equal(batch_ciphertext(batch, 0), copy, len);
    memcpy(copy, batch_ciphertext(batch, 0), len);
    assert_memory_not_equal(batch_ciphertext(TAILQ_NEXT(batch, in_stock), 0), copy, len);

    struct ticket ticket = stock_issue(key, 0);
    assert_true(redeems(key, ticket));
    memcpy(batch_ciphertext(batch, 0), copy, len);
    assert_false(redeems(key, ticket));
    batch->secret->used[0] = 0; /* the control: only secret memory stands in the way */
    assert_true(redeems(key, ticket));
    free_node(node);
}

TEST(tickets_that_are_never_used_keep_only_so_many_batches_alive)
{
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    for (int n = 0; n < FLOOD; n++) {
        add_batch(node, key, SELF, 2);
        assert_true(redeems(key, stock_issue(key, 0)));
        assert_int_equal(stock_issue(key, 0).signers, SIGNERS);
    }
    assert_int_equal(count_batches(key, SELF), 64 + 1);
    free_node(node);
}

TEST(a_key_whose_tickets_are_hoarded_pushes_out_only_its_own_batches)
{
    struct node *node = bare_node();
    struct node_key *quiet = add_key(node);
    struct node_key *hoarded = add_key(node);
    for (int n = 0; n < ROOM / 10; n++)
        add_batch(node, quiet, SELF, 4);
    for (int n = 0; n < FLOOD; n++) {
        add_batch(node, hoarded, SELF, 1);
        assert_int_equal(stock_issue(hoarded, 0).signers, SIGNERS);
    }
    add_batch(node, quiet, SELF, 4);
    assert_int_equal(count_batches(quiet, SELF), ROOM / 10 + 1);
    assert_int_equal(count_batches(hoarded, SELF), ROOM - ROOM / 10 - 1);
    assert_true(TAILQ_EMPTY(&stock_of(hoarded)->ready));
    free_node(node);
}

TEST(a_batch_with_the_id_of_another_is_refused)
{
    static const uint8_t zeros[PRESIGNATURE_MAX_LEN];
    struct error err;
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    add_batch(node, key, SELF, 1);
    struct span any = {zeros, sizeof(zeros)};
    struct batch *twin = batch_new(TAILQ_FIRST(&stock_of(key)->batches), any, any);
    assert_non_null(twin);
    assert_false(batch_store(node, key, twin, &err));
    assert_int_equal(err.code, ERROR_MALFORMED);
    assert_true(redeems(key, stock_issue(key, 0)));
    free_node(node);
}

/* To the next minute. */
static millis life_of_batch(unsigned leader, unsigned seconds, bool has_released_peer)
{
    struct node *node = bare_node();
    struct node_key *key = add_key(node);
    node->limits.reserve_seconds = seconds;
    reserve_note_version(node, 2, !has_released_peer);
    reserve_note_version(node, 3, true);
    add_batch(node, key, leader, 4);
    for (node->now = 0; count_batches(key, leader) > 0; batches_drop_old(node))
        node->now += 60000;
    millis life = node->now;
    free_node(node);
    return life;
}

TEST(a_signer_keeps_a_batch_for_as_long_as_its_leader_issues_tickets)
{
    millis longest = life_of_batch(SELF, RESERVE_SECONDS_MAX, false);
    assert_int_equal(longest, 3000000);
    assert_int_equal(life_of_batch(3, 0, false), longest);
    assert_int_equal(life_of_batch(SELF, 0, false), 600000);
}

TEST(a_leader_ends_its_batches_when_a_released_signer_does)
{
    assert_int_equal(life_of_batch(SELF, RESERVE_SECONDS_MAX, true), 600000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ticket_is_issued_once_and_redeemed_once_and_leaves_zeros),
        cmocka_unit_test(a_guessed_ticket_gets_nothing_and_burns_nothing),
        cmocka_unit_test(a_batch_dies_with_its_epoch_with_a_signer_and_with_age),
        cmocka_unit_test(a_leader_that_floods_pushes_out_only_its_own_batches),
        cmocka_unit_test(a_key_whose_stock_is_pushed_out_is_not_refilled_until_its_next_use),
        cmocka_unit_test(a_presignature_rests_encrypted_and_a_restored_copy_is_not_answered),
        cmocka_unit_test(tickets_that_are_never_used_keep_only_so_many_batches_alive),
        cmocka_unit_test(a_key_whose_tickets_are_hoarded_pushes_out_only_its_own_batches),
        cmocka_unit_test(a_batch_with_the_id_of_another_is_refused),
        cmocka_unit_test(a_signer_keeps_a_batch_for_as_long_as_its_leader_issues_tickets),
        cmocka_unit_test(a_leader_ends_its_batches_when_a_released_signer_does),
    };
    return RUN_TESTS(tests);
}
