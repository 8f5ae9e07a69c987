#include "config/typed_address.h"
#include "support/unit.h"

TEST(what_cannot_be_meant_is_refused_but_still_parses_in_a_roster)
{
    static const char *const cases[][2] = {
        {"127.0.0.010", "octal"},
        {"010.0.0.1:80", "octal"},
        {"127.0.0.09", "leading zero"},
        {"7411", "in place of a host"},
        {"1:7411", "in place of a host"},
        {"2130706433", "in place of a host"},
        {"0x7f.1", "hexadecimal"},
        {"0X7F000001", "hexadecimal"},
        {"1.2.3", "four numbers"},
        {"127.0.0.1.7411", "four numbers"},
        {"127.0.0.1.", "four numbers"},
        {"127.0.0.256", "0 to 255"},
        {"0.1.2.3", "0.0.0.0/8"},
        {"224.0.0.1", "multicast"},
        {"255.255.255.255", "broadcast"},
        {"[ff02::1]", "multicast"},
        {"[fe80::1]", "interface"},
        {"::1:7411", "[ADDRESS]:PORT"},
        {"1..2", "host name"},
        {".", "host name"},
        {"-vm", "host name"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct error err;
        struct host_port address;
        enum address_use use = i % 2 == 0 ? ADDRESS_TO_DIAL : ADDRESS_TO_LISTEN_ON;
        assert_refused(typed_address_parse(cases[i / 2][0], use, &address, &err), &err,
                       ERROR_ARGUMENT, cases[i / 2][1]);
        assert_ok(address_parse(cases[i / 2][0], &address, &err), &err);
    }
}

TEST(every_address_at_once_is_only_for_listening)
{
    static const char *const cases[] = {"0.0.0.0", "[::]:80", "::", "[::ffff:0.0.0.0]"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct host_port address;
        assert_ok(typed_address_parse(cases[i], ADDRESS_TO_LISTEN_ON, &address, &err), &err);
        assert_refused(typed_address_parse(cases[i], ADDRESS_TO_DIAL, &address, &err), &err,
                       ERROR_ARGUMENT, "cannot be dialled");
    }
}

TEST(a_lone_zero_is_only_for_listening)
{
    struct error err;
    struct host_port address;
    assert_ok(typed_address_parse("0:7411", ADDRESS_TO_LISTEN_ON, &address, &err), &err);
    assert_refused(typed_address_parse("0:7411", ADDRESS_TO_DIAL, &address, &err), &err,
                   ERROR_ARGUMENT, "in place of a host");
}

TEST(unusual_hosts_that_can_be_meant_are_accepted)
{
    static const char *const cases[] = {
        "10.0.0.100",  "3com",       "0xford.example", "1.2.3.example",   "node.1",
        "vm.example.", "my_node:80", "2001:db8::1",    "[::1:7411]:7411", "[fe80::1%eth0]",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct host_port address;
        assert_ok(typed_address_parse(cases[i], ADDRESS_TO_DIAL, &address, &err), &err);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_cannot_be_meant_is_refused_but_still_parses_in_a_roster),
        cmocka_unit_test(every_address_at_once_is_only_for_listening),
        cmocka_unit_test(a_lone_zero_is_only_for_listening),
        cmocka_unit_test(unusual_hosts_that_can_be_meant_are_accepted),
    };
    return RUN_TESTS(tests);
}
