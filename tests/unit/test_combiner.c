/* A combiner whose nodes never answer. Its key file stores two loopback ports for each. */
#include "combiner/node_health.h"
#include "hermes/combiner.h"
#include "link/lookup.h"
#include "link/socket.h"
#include "support/cluster.h"
#include "support/keys.h"
#include "support/unit.h"

#include <poll.h>
#include <unistd.h>

static struct {
    struct test_key key;
    struct combiner *combiner;
    union endpoint addresses[2];
    int listeners[2];
    struct node_health health; /* of another process with the same file */
} trial;

/* These replace the library's, so that the test asks no name server. */
struct lookup *lookup_start(const char *address)
{
    (void)address;
    return NULL;
}

bool lookup_step(struct lookup *lookup, struct endpoints *found)
{
    (void)lookup;
    *found = (struct endpoints){0};
    return true;
}

void lookup_free(struct lookup *lookup)
{
    assert_null(lookup);
}

static int listen_on_loopback(union endpoint *address, int backlog)
{
    socklen_t len = sizeof(address->v4);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    address->v4 =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    assert_true(fd >= 0 && bind(fd, &address->any, len) == 0 && listen(fd, backlog) == 0 &&
                getsockname(fd, &address->any, &len) == 0);
    return fd;
}

static bool was_dialled(int listener, int patience)
{
    return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, patience) == 1;
}

static int start_trial(void **state)
{
    struct error err;
    struct identity admin = new_identity();
    const node_set nodes = set_lowest(ALL_NODES, 2);
    const struct combiner_options options = {.timeout = 2000, .hedge = 100};
    (void)state;
    trial.listeners[0] = listen_on_loopback(&trial.addresses[0], 0);
    trial.listeners[1] = listen_on_loopback(&trial.addresses[1], 16);
    trial.key = test_key_generate(RSA_MIN_BITS, 2, 65537);
    struct key_file file = {
        .credentials = {.identity = new_identity(),
                        .chain.cluster = admin.pin,
                        .roster = roster_of(nodes, 1),
                        .roster_entry = signed_roster(&admin, nodes, 1)},
        .rights = RIGHT_DECRYPT,
        .key = {.threshold = 2, .public_key = buffer_span(&trial.key.encoded)},
    };
    FOR_EACH_NODE (i, nodes)
        endpoints_format(&(struct endpoints){2, {trial.addresses[0], trial.addresses[1]}},
                         file.known_addresses[i], KNOWN_ADDRESSES_SIZE);
    assert_ok(node_health_init(&trial.health, &file.credentials, &err), &err);
    node_health_add_file(&trial.health, &file);
    trial.combiner = combiner_new(&file, &options, &err);
    assert_ok(trial.combiner, &err);
    return 0;
}

static int end_trial(void **state)
{
    (void)state;
    combiner_free(trial.combiner);
    node_health_destroy(&trial.health);
    test_key_free(&trial.key);
    (void)close(trial.listeners[0]);
    (void)close(trial.listeners[1]);
    return 0;
}

/* Asks for the root of `offset`, or of n + `offset`. Only a value's own root can succeed. */
static bool decrypts(bool from_n, int offset, struct error *err)
{
    const struct rsa_key *key = trial.key.public_key.rsa;
    uint8_t x[RSA_MAX_BYTES] = {0};
    if (from_n)
        assert_int_equal(BN_bn2binpad(key->n, x, (int)key->len), key->len);
    x[key->len - 1] = (uint8_t)(x[key->len - 1] + offset);
    const struct request request = {.operation = OPERATION_DECRYPT, .input = {x, key->len}};
    struct buffer result = {0};
    bool ok = combiner_perform(trial.combiner, &request, &result, err);
    assert_span_equal(buffer_span(&result), ok ? request.input : NO_BYTES);
    buffer_free(&result);
    return ok;
}

TEST(values_that_are_their_own_roots_need_no_node)
{
    struct error err;
    assert_ok(decrypts(false, 0, &err), &err);
    assert_ok(decrypts(false, 1, &err), &err);
    assert_ok(decrypts(true, -1, &err), &err);
    assert_false(decrypts(true, 0, &err));
    assert_false(was_dialled(trial.listeners[0], 0));

    assert_refused(decrypts(false, 2, &err), &err, ERROR_TIMEOUT, "too few nodes");
    assert_true(was_dialled(trial.listeners[0], 0));
}

TEST(a_new_lookup_does_not_put_the_failed_address_first)
{
    struct node_health *health = &trial.health;
    const struct endpoints found = {2, {trial.addresses[0], trial.addresses[1]}};
    struct endpoints endpoints;
    node_health_note_failure(health, 1, true, 10000);
    assert_true(node_health_claim_look_up(health, 1, 10000));
    assert_false(node_health_claim_look_up(health, 1, 10001));
    assert_false(
        node_health_note_look_up(health, 1, health->roster.node[1].address, &found, 10000));
    assert_true(node_health_locate(health, 1, &endpoints));
    assert_int_equal(endpoints.count, 2);
    assert_int_equal(endpoints.at[0].v4.sin_port, trial.addresses[1].v4.sin_port);
}

TEST(one_operation_gets_past_a_silent_address)
{
    struct error err;
    /* With its backlog full, the first port drops packets as a firewall would. */
    int filler = socket_connect(&trial.addresses[0], false);
    assert_true(was_dialled(trial.listeners[0], 10000));
    assert_false(decrypts(false, 2, &err));
    assert_true(was_dialled(trial.listeners[1], 0));
    (void)close(filler);
}

#define TRIAL(test) cmocka_unit_test_setup_teardown(test, start_trial, end_trial)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL(values_that_are_their_own_roots_need_no_node),
        TRIAL(a_new_lookup_does_not_put_the_failed_address_first),
        TRIAL(one_operation_gets_past_a_silent_address),
    };
    return RUN_TESTS(tests);
}
