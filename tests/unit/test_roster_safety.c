/* What a change to a roster of nodes 1 to 3 does to a key. */
#include "support/cluster.h"
#include "support/unit.h"

#include "survey/roster_safety.h"

#define THREE 0x7U

static struct roster replacing(node_set replaced)
{
    struct roster roster = roster_of(THREE, 2);
    FOR_EACH_NODE (i, replaced)
        roster.node[i].pin = id_of((uint8_t)(100 + i));
    return roster;
}

/* A D-RSA key needs all three nodes, and the others have threshold 2. */
static struct roster_safety safety_of(enum mode mode, struct roster after, node_set up,
                                      const struct roster *origin)
{
    struct roster before = roster_of(THREE, 1);
    struct epoch epoch = {.scheme = scheme_of(mode), .nodes = THREE};
    epoch.threshold = mode == MODE_D_RSA ? 3 : 2;
    epoch.eligible = mode == MODE_D_RSA ? THREE : ALL_NODES;
    return roster_safety_of(&(struct roster_change){&before, &after, up}, &epoch, origin, up);
}

TEST(adding_a_node_is_safe_even_with_most_nodes_down)
{
    struct roster origin = roster_of(THREE, 1);
    struct roster_safety safety = safety_of(MODE_T_RSA, roster_of(0xf, 2), 1, &origin);
    assert_false(safety.too_few_signers || safety.exposes_key);
    assert_int_equal(safety.needs_deal, 0);
    assert_int_equal(safety_of(MODE_D_RSA, roster_of(0xf, 2), THREE, &origin).needs_deal, 0x8);
}

TEST(a_removal_must_leave_the_nodes_that_the_scheme_needs)
{
    struct roster origin = roster_of(THREE, 1);
    assert_false(safety_of(MODE_T_RSA, roster_of(0x3, 2), THREE, &origin).too_few_signers);
    assert_true(safety_of(MODE_T_RSA, roster_of(0x3, 2), 0x5, &origin).too_few_signers);
    assert_true(safety_of(MODE_ECDSA, roster_of(0x3, 2), THREE, &origin).too_few_signers);
    assert_true(safety_of(MODE_D_RSA, roster_of(0x3, 2), THREE, &origin).too_few_signers);
}

TEST(a_replaced_node_of_a_d_rsa_key_needs_its_old_state)
{
    struct roster origin = roster_of(THREE, 1);
    struct roster_safety safety = safety_of(MODE_D_RSA, replacing(0x2), THREE, &origin);
    assert_false(safety.too_few_signers);
    assert_int_equal(safety.needs_old_state, 0x2);
    assert_int_equal(safety_of(MODE_T_RSA, replacing(0x2), THREE, &origin).needs_old_state, 0);
}

TEST(nodes_that_left_since_the_epoch_count_towards_exposure)
{
    struct roster origin = roster_of(THREE, 1);
    assert_false(safety_of(MODE_T_RSA, replacing(0x2), THREE, &origin).exposes_key);
    assert_true(safety_of(MODE_T_RSA, replacing(0x2), THREE, NULL).exposes_key);
    origin = replacing(0x1);
    struct roster_safety safety = safety_of(MODE_T_RSA, replacing(0x2), THREE, &origin);
    assert_true(safety.exposes_key);
    assert_int_equal(safety.departed, 0x3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adding_a_node_is_safe_even_with_most_nodes_down),
        cmocka_unit_test(a_removal_must_leave_the_nodes_that_the_scheme_needs),
        cmocka_unit_test(a_replaced_node_of_a_d_rsa_key_needs_its_old_state),
        cmocka_unit_test(nodes_that_left_since_the_epoch_count_towards_exposure),
    };
    return RUN_TESTS(tests);
}
