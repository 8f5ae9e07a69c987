/* A node's answer opens only for a quorum, and only where it belongs. */
#include "base/node_set.h"
#include "crypto/sealed_box.h"
#include "protocol/backup_message.h"
#include "support/unit.h"

#define ADMINS 5
#define QUORUM 3
#define NODE 2

/* Sealing reads only a policy's hash, quorum and pins. */
static struct policy *make_policy(struct backup_openers *openers)
{
    struct policy *policy = calloc(1, sizeof(*policy));
    struct identity admin;
    struct error err;
    assert_non_null(policy);
    policy->hash = id_of(1);
    policy->terms = (struct policy_terms){.quorum = QUORUM, .admin_count = ADMINS};
    for (unsigned n = 0; n < ADMINS; n++) {
        assert_ok(identity_generate(&admin, &err), &err);
        assert_true(box_secret_of_identity(&admin, &openers->secrets[n]));
        policy->terms.admins[n].pin = admin.pin;
    }
    openers->admins = (1U << ADMINS) - 1;
    return policy;
}

static bool opens(const struct buffer *encoded, const struct policy *policy, unsigned node,
                  const struct backup_openers *openers)
{
    struct backup_answer answer;
    struct buffer shares = {0};
    bool ok = backup_answer_decode(&answer, buffer_span(encoded), policy) &&
              backup_answer_open(&answer, policy, node, openers, &shares);
    assert_span_equal(buffer_span(&shares), ok ? BYTES("shares") : NO_BYTES);
    buffer_free(&shares);
    return ok;
}

static struct buffer seal(const struct policy *policy)
{
    const struct id epoch = id_of(2);
    struct buffer encoded = {0};
    assert_true(backup_answer_seal(policy, NODE, SPAN_OF(epoch.bytes), BYTES("shares"), &encoded));
    return encoded;
}

TEST(any_quorum_opens_an_answer_and_no_smaller_set_does)
{
    struct backup_openers openers;
    struct policy *policy = make_policy(&openers);
    struct buffer encoded = seal(policy);
    for (openers.admins = 0; openers.admins < 1U << ADMINS; openers.admins++) {
        /* They use every piece that they have, whatever the policy says. */
        policy->terms.quorum = set_size(openers.admins);
        assert_int_equal(opens(&encoded, policy, NODE, &openers),
                         set_size(openers.admins) >= QUORUM);
    }
    buffer_free(&encoded);
    free(policy);
}

TEST(an_answer_is_bound_to_its_node_its_policy_and_its_records)
{
    struct backup_openers openers;
    struct policy *policy = make_policy(&openers);
    struct buffer encoded = seal(policy);
    assert_true(opens(&encoded, policy, NODE, &openers));
    assert_false(opens(&encoded, policy, NODE + 1, &openers));
    policy->hash = id_of(3);
    assert_false(opens(&encoded, policy, NODE, &openers));
    policy->hash = id_of(1);
    encoded.data[4] ^= 1; /* in the epoch's id */
    assert_false(opens(&encoded, policy, NODE, &openers));
    buffer_free(&encoded);
    free(policy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_quorum_opens_an_answer_and_no_smaller_set_does),
        cmocka_unit_test(an_answer_is_bound_to_its_node_its_policy_and_its_records),
    };
    return RUN_TESTS(tests);
}
