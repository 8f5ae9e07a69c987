/* What a link remembers of proofs. No pin is a valid key file here. */
#include "support/unit.h"

#include "aux-daemon/net/attached.h"

static struct keyring ring;
static struct attached_totals totals;

static bool are_pins_in_config;

bool names_pin(const struct keyring *unused,
               const struct id *pin) __asm__("__wrap_keyring_names_pin");

bool names_pin(const struct keyring *unused, const struct id *pin)
{
    (void)unused;
    (void)pin;
    return are_pins_in_config;
}

static struct attached link_numbered(uint8_t number)
{
    return (struct attached){.ring = &ring, .totals = &totals, .exporter = id_of(number)};
}

static struct attachment new_attachment(const struct attached *attached)
{
    struct identity identity;
    struct attachment attachment;
    struct error err;
    assert_ok(identity_generate(&identity, &err), &err);
    assert_true(attachment_sign(&attachment, &identity, &attached->exporter));
    return attachment;
}

TEST(a_proof_is_verified_once_and_fits_one_link)
{
    struct attached own = link_numbered(1);
    struct attached other = link_numbered(2);
    struct attachment attachment = new_attachment(&own);
    assert_int_equal(attached_check(&other, &attachment), ATTACH_FALSE);
    assert_int_equal(totals.pins, 0);
    for (unsigned n = 0; n <= UNKNOWN_PROOFS_MAX; n++)
        assert_int_equal(attached_check(&own, &attachment), ATTACH_OTHER);
    assert_int_equal(own.unknown_proofs, 1);
    assert_null(attached_find_client(&own));
    attachment.has_proof = false;
    assert_int_equal(attached_check(&own, &attachment), ATTACH_FALSE);
    attached_free(&own);
    attached_free(&other);
    assert_int_equal(totals.pins, 0);
}

TEST(unknown_pins_wait_for_the_next_allowance)
{
    struct attached own = link_numbered(1);
    struct attachment attachment;
    for (unsigned n = 0; n <= UNKNOWN_PROOFS_MAX; n++) {
        attachment = new_attachment(&own);
        assert_int_equal(attached_check(&own, &attachment),
                         n < UNKNOWN_PROOFS_MAX ? ATTACH_OTHER : ATTACH_UNCHECKED);
    }
    attached_renew_allowance(&own);
    assert_int_equal(attached_check(&own, &attachment), ATTACH_OTHER);
    attached_free(&own);
}

TEST(many_links_get_no_more_than_one_allowance_for_all)
{
    totals.unknown_proofs = 0;
    for (unsigned n = 0; n <= UNKNOWN_PROOFS_IN_ALL_MAX; n++) {
        struct attached own = link_numbered(1);
        struct attachment attachment = new_attachment(&own);
        assert_int_equal(attached_check(&own, &attachment),
                         n < UNKNOWN_PROOFS_IN_ALL_MAX ? ATTACH_OTHER : ATTACH_UNCHECKED);
        attached_free(&own);
    }
    totals.unknown_proofs = 0;
}

static void assert_stops_growing_at(size_t of_other_links, size_t most)
{
    struct attached own = link_numbered(1);
    totals.pins = of_other_links;
    for (size_t n = 0; n < most + 8; n++) {
        struct attachment attachment = new_attachment(&own);
        attached_renew_allowance(&own);
        totals.unknown_proofs = 0;
        assert_int_equal(attached_check(&own, &attachment), ATTACH_OTHER);
    }
    assert_int_equal(own.pins.count, most);
    attached_free(&own);
    assert_int_equal(totals.pins, of_other_links);
    totals.pins = 0;
}

TEST(made_up_pins_take_little_memory)
{
    assert_stops_growing_at(0, ATTACHED_PER_LINK_MIN);
}

TEST(memory_is_bounded_for_a_link_and_for_all)
{
    are_pins_in_config = true;
    assert_stops_growing_at(0, ATTACHED_PER_LINK_MAX);
    assert_stops_growing_at(ATTACHED_MAX - 40, 40);
    assert_stops_growing_at(ATTACHED_MAX, ATTACHED_PER_LINK_MIN);
}

int main(void)
{
    const struct id cluster = id_of(9);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_proof_is_verified_once_and_fits_one_link),
        cmocka_unit_test(unknown_pins_wait_for_the_next_allowance),
        cmocka_unit_test(many_links_get_no_more_than_one_allowance_for_all),
        cmocka_unit_test(made_up_pins_take_little_memory),
        cmocka_unit_test(memory_is_bounded_for_a_link_and_for_all),
    };
    keyring_init(&ring, &cluster, NULL);
    return RUN_TESTS(tests);
}
