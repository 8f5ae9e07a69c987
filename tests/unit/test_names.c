#include "config/names.h"
#include "support/unit.h"

TEST(names_have_1_to_64_plain_characters)
{
    static const char *const refused[] = {"", "a b", "a/b", "a=b", "a\n", "caf\xc3\xa9"};
    struct error err;
    char name[NAME_SIZE + 1] = {0};
    memset(name, 'x', 64);
    assert_ok(name_check(name, "key", &err), &err);
    assert_ok(name_check("Www-1_a.example", "key", &err), &err);
    name[64] = 'x';
    assert_refused(name_check(name, "key", &err), &err, ERROR_ARGUMENT, "1 to 64");
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_refused(name_check(refused[i], "node", &err), &err, ERROR_ARGUMENT, "node name");

    struct reader in = reader_of(BYTES("\0\0\0\3x.y\0\0\0\3x/y"));
    get_name(&in, name);
    assert_string_equal(name, "x.y");
    get_name(&in, name);
    assert_true(in.failed);
}

TEST(addresses_come_back_with_their_port)
{
    static const char *const cases[][2] = {
        {"vm.example", "vm.example:7411"},
        {"vm:1", "vm:1"},
        {"192.0.2.1:65535", "192.0.2.1:65535"},
        {"::1", "[::1]:7411"},
        {"[::1]", "[::1]:7411"},
        {"[2001:db8::1]:80", "[2001:db8::1]:80"},
        {"[fe80::1%eth0]:80", "[fe80::1%eth0]:80"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct host_port address;
        char text[ADDRESS_SIZE];
        assert_ok(address_parse(cases[i][0], &address, &err), &err);
        address_format(&address, text);
        assert_string_equal(text, cases[i][1]);
    }
}

TEST(bad_addresses_are_explained)
{
    static const char *const hosts[] = {"",        ":80",     "[",   "[]",  "[::1",
                                        "[::1]80", "[vm]:80", "a b", "::1%"};
    static const char *const ports[] = {"vm:",   "vm:0",   "vm:65536", "vm:-1",
                                        "vm:+1", "vm:80x", "vm:1:2",   "vm:4294967376"};
    struct error err;
    struct host_port address;
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        assert_refused(address_parse(hosts[i], &address, &err), &err, ERROR_ARGUMENT, "HOST:PORT");
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        assert_refused(address_parse(ports[i], &address, &err), &err, ERROR_ARGUMENT, "1 to 65535");
}

TEST(the_longest_host_fits)
{
    struct error err;
    struct host_port address;
    char host[HOST_SIZE + 1] = {0};
    char text[ADDRESS_SIZE];
    memset(host, 'x', HOST_SIZE - 1);
    assert_ok(address_parse(host, &address, &err), &err);
    address_format(&address, text);
    assert_string_equal(text + HOST_SIZE - 1, ":7411");
    host[HOST_SIZE - 1] = 'x';
    assert_refused(address_parse(host, &address, &err), &err, ERROR_ARGUMENT, "not an address");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_have_1_to_64_plain_characters),
        cmocka_unit_test(addresses_come_back_with_their_port),
        cmocka_unit_test(bad_addresses_are_explained),
        cmocka_unit_test(the_longest_host_fits),
    };
    return RUN_TESTS(tests);
}
