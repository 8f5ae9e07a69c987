/* The bounds on a node's Ed25519 nonces. */
#include "node/nonce_pools.h"
#include "support/unit.h"

static struct nonce_pools pools;
static struct key_nonces key;

static int start(void **state)
{
    (void)state;
    nonce_pools_init(&pools);
    key = (struct key_nonces){.pools = &pools};
    return 0;
}

static int end(void **state)
{
    (void)state;
    nonces_void(&key);
    assert_int_equal(pools.count + pools.by_link.count, 0);
    table_free(&pools.by_link);
    return 0;
}

static struct frost_commitment commitment_of(uint32_t number)
{
    struct frost_commitment commitment = {0};
    memcpy(commitment.hiding, &number, sizeof(number));
    return commitment;
}

static void add(uint64_t link, uint32_t number)
{
    const struct frost_commitment commitment = commitment_of(number);
    struct idle_secret secret = {0};
    assert_true(idle_secret_set(&secret, SPAN_OF(commitment.hiding)));
    assert_true(nonces_add(&key, link, &commitment, &secret));
}

static bool takes(uint64_t link, uint32_t number)
{
    const struct frost_commitment commitment = commitment_of(number);
    struct buffer secret = {0};
    bool found = nonces_take(&key, link, &commitment, &secret);
    assert_span_equal(buffer_span(&secret), found ? SPAN_OF(commitment.hiding) : NO_BYTES);
    buffer_free(&secret);
    return found;
}

TEST(a_full_link_loses_its_oldest_and_no_other_link_loses_any)
{
    add(2, 0);
    for (uint32_t n = 0; n <= NONCES_PER_LINK_MAX; n++)
        add(1, n);
    assert_false(takes(1, 0));
    assert_true(takes(1, 1));
    assert_true(takes(2, 0));
}

TEST(a_full_node_loses_its_oldest)
{
    for (uint32_t n = 0; n <= NONCES_MAX; n++)
        add(n / 100, n);
    assert_int_equal(pools.count, NONCES_MAX);
    assert_false(takes(0, 0));
    assert_true(takes(0, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_full_link_loses_its_oldest_and_no_other_link_loses_any,
                                        start, end),
        cmocka_unit_test_setup_teardown(a_full_node_loses_its_oldest, start, end),
    };
    return RUN_TESTS(tests);
}
