/*
 * Replies as a combiner reads them. A real combiner asks the simulator's nodes, over links that
 * have no socket and no TLS, and the input edits the frames that come back. It must end within its
 * time-out, with a signature that OpenSSL accepts or with an error.
 */
#include "fuzz.h"

#include "hermes/combiner.h"
#include "link/link.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT 500
#define DIGEST_LEN 16
#define OPERATIONS 2
#define WAITS_MAX 100000

millis __wrap_clock_monotonic(void);
bool __wrap_endpoints_resolve(const char *address, struct endpoints *out, struct error *err);
struct link *__wrap_link_dial(SSL_CTX *tls, const struct endpoints *endpoints);
void __wrap_link_send(struct link *link, struct buffer *message);
void __wrap_link_pump(struct link *link);

/* The real link_free frees it. `link.out` holds the frames that are on their way in. */
struct fake_link {
    struct link link;
    unsigned node;
    struct sim_call *call;
    uint32_t tag;
    millis due;
};

static struct sim *sim;
static struct edits edits;
static unsigned waits;

millis __wrap_clock_monotonic(void)
{
    return sim->now;
}

/* The port stands for the node. */
bool __wrap_endpoints_resolve(const char *address, struct endpoints *out, struct error *err)
{
    FOR_EACH_NODE (i, sim->roster.nodes) {
        if (strcmp(address, sim->host[i].address) == 0) {
            *out = (struct endpoints){1, {{.v4 = {AF_INET, .sin_port = (in_port_t)i}}}};
            return true;
        }
    }
    return FAIL(err, ERROR_UNREACHABLE, "no such node");
}

struct link *__wrap_link_dial(SSL_CTX *tls, const struct endpoints *endpoints)
{
    (void)tls;
    struct fake_link *fake = sim_allocate(sizeof(*fake));
    fake->node = endpoints->count > 0 ? endpoints->at[0].v4.sin_port : 0;
    fake->link = (struct link){.state = fake->node != 0 ? LINK_OPEN : LINK_BROKEN,
                               .peer = sim->roster.node[fake->node].pin,
                               .frame_max = FRAME_MAX_SMALL,
                               .socket.fd = -1};
    return &fake->link;
}

void __wrap_link_send(struct link *link, struct buffer *message)
{
    struct fake_link *fake = (struct fake_link *)link;
    struct message request;
    struct error err;
    sim_require(message_parse(buffer_span(message), &request, &err), &err);
    fake->tag = request.tag;
    fake->call = sim_call(sim, &sim->keys[0]->client, fake->node, request.type, request.body.rest);
    buffer_free(message);
}

static void take_reply(struct fake_link *fake)
{
    struct buffer frame = {0};
    struct reader in = reader_of(buffer_span(&fake->call->replies));
    put_span(&frame, get_span(&in, sizeof(uint32_t) + 3)); /* the length, format, type and kind */
    (void)get_u32(&in);
    put_u32(&frame, fake->tag);
    put_span(&frame, get_rest(&in));
    struct delivery delivery = edits_apply(&edits, &frame);
    fuzz_sign_entries(&frame, &sim->admin);
    for (unsigned i = 0; i < delivery.copies; i++)
        put_span(&fake->link.out, buffer_span(&frame));
    buffer_free(&frame);
    fake->due = sim->now + delivery.delay;
    sim_hang_up(sim, fake->call);
    fake->call = NULL;
}

void __wrap_link_pump(struct link *link)
{
    struct fake_link *fake = (struct fake_link *)link;
    if (fake->call != NULL && fake->call->reply_count > 0)
        take_reply(fake);
    if (sim->now >= fake->due) {
        put_span(&link->in, buffer_span(&link->out));
        buffer_free(&link->out);
    }
}

static int wait_in_simulation(struct pollfd *fds, nfds_t count, int timeout,
                              struct exchange *exchange)
{
    (void)exchange;
    if (++waits > WAITS_MAX)
        abort();
    sim_run(sim, earliest(timeout, 5));
    for (nfds_t i = 0; i < count; i++)
        fds[i].revents = POLLIN;
    return (int)count;
}

static struct combiner *open_combiner(const struct sim_key *key)
{
    struct error err;
    const struct combiner_options options = {TIMEOUT, TIMEOUT / 10, wait_in_simulation};
    struct key_file file = {.credentials = sim->host[1].credentials,
                            .entry = entry_parse(key->deal->fields.key_entry->encoded, &err)};
    file.credentials.roster_entry = entry_parse(sim->roster_entry->encoded, &err);
    sim_require(key_entry_decode(&file.key, file.entry, &err), &err);
    struct combiner *combiner = combiner_new(&file, &options, &err);
    sim_require(combiner != NULL, &err);
    return combiner;
}

static bool signs(struct combiner *combiner, const struct sim_key *key, enum operation operation)
{
    uint8_t digest[DIGEST_LEN];
    struct error err = {0};
    struct buffer result = {0};
    rng_fill(digest, sizeof(digest));
    const struct request request = {.operation = operation, .input = SPAN_OF(digest)};
    millis deadline = sim->now + TIMEOUT;
    bool ok = combiner_perform(combiner, &request, &result, &err);
    if (!ok)
        fuzz_check_error(&err);
    EVP_PKEY_CTX *judge = EVP_PKEY_CTX_new_from_pkey(NULL, key->secret, NULL);
    if (sim->now > deadline || EVP_PKEY_verify_init(judge) != 1 ||
        (ok && EVP_PKEY_verify(judge, result.data, result.len, digest, sizeof(digest)) != 1))
        abort();
    EVP_PKEY_CTX_free(judge);
    buffer_free(&result);
    return ok;
}

bool fuzz_one(struct span input)
{
    struct reader in = reader_of(input);
    enum fuzz_key kind = get_u8(&in) % KEY_KIND_COUNT;
    bool has_newer_roster = get_u8(&in) % 2 != 0;
    sim = fuzz_cluster(kind);
    edits = (struct edits){.script = in};
    waits = 0;
    struct combiner *combiner = open_combiner(sim->keys[0]);
    if (has_newer_roster) {
        sim_change_roster(sim, 0, 0);
        sim_publish(sim, sim->roster_entry, sim->roster.nodes);
    }
    bool ok = true;
    for (unsigned i = 0; i < OPERATIONS; i++)
        ok &= signs(combiner, sim->keys[0],
                    kind == KEY_EC ? OPERATION_SIGN_ECDSA : OPERATION_SIGN_PKCS1);
    combiner_free(combiner);
    fuzz_cluster_free(sim);
    return ok;
}

void fuzz_make_seeds(void)
{
    for (unsigned n = 0; n < 2 * KEY_KIND_COUNT; n++) {
        struct buffer input = {0};
        put_u8(&input, n / 2);
        put_u8(&input, n % 2);
        put_idle_edits(&input, 1);
        fuzz_seed(&input);
    }
    struct buffer ruined = {0};
    put_u8(&ruined, KEY_D_RSA);
    put_u8(&ruined, false);
    put_ruinous_edits(&ruined);
    fuzz_seed(&ruined);
}
