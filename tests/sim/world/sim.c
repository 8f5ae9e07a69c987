#include "world/actors.h"

#include "crypto/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_DATE INT64_C(1700000000000)
#define STEPS_PER_INSTANT_MAX 100000

void *sim_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL)
        abort();
    return memory;
}

void sim_require(bool ok, const struct error *err)
{
    if (ok)
        return;
    (void)fprintf(stderr, "the simulator cannot go on: %s\n", err->text);
    abort();
}

/* FNV-1a */
void sim_digest(struct sim *sim, struct span bytes)
{
    uint64_t digest = sim->digest;
    for (size_t i = 0; i < bytes.len; i++)
        digest = (digest ^ bytes.data[i]) * UINT64_C(0x100000001b3);
    sim->digest = digest;
}

void sim_trace(struct sim *sim, const char *format, ...)
{
    char line[2 * ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    sim_digest(sim, (struct span){(const uint8_t *)line, strlen(line)});
    if (sim->options.trace != NULL)
        (void)fprintf(sim->options.trace, "%7" PRId64 " %s\n", sim->now, line);
}

bool sim_ok(const struct sim *sim)
{
    return sim->failure[0] == '\0';
}

void sim_fail(struct sim *sim, const char *format, ...)
{
    if (!sim_ok(sim))
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(sim->failure, sizeof(sim->failure), format, args);
    va_end(args);
    sim_trace(sim, "FAILURE: %s", sim->failure);
}

millis sim_date(const struct sim *sim)
{
    return FIRST_DATE + sim->now;
}

millis sim_host_now(const struct sim_host *host)
{
    return host->sim->now + host->clock_offset;
}

static void log_line(void *context, enum log_level level, const char *line)
{
    struct sim_host *host = context;
    (void)level;
    if (host->disk.crashed)
        return;
    put_bytes(&host->log, line, strlen(line) + 1);
    sim_trace(host->sim, "n%u: %s", host->index, line);
}

bool sim_logged(const struct sim *sim, unsigned index, const char *text)
{
    const struct buffer *log = &sim->host[index].log;
    return log->len > 0 && memmem(log->data, log->len, text, strlen(text)) != NULL;
}

node_set sim_running(const struct sim *sim)
{
    node_set running = 0;
    FOR_EACH_NODE (i, ALL_NODES)
        running |= sim->host[i].node != NULL ? node_bit(i) : 0;
    return running;
}

static void stop(struct sim_host *host, bool cuts_power)
{
    if (host->node != NULL) {
        sim_trace(host->sim, "n%u %s%s", host->index, cuts_power ? "loses power" : "is killed",
                  host->disk.crashed ? " at a write" : "");
        network_drop_host(host->sim, host->index, !cuts_power);
        node_free(host->node);
    }
    host->node = NULL;
    store_free(&host->store);
    host->crashes += host->disk.crashed;
    host->disk.crashed = false;
    host->disk.crash_in = 0;
    if (cuts_power)
        sim_disk_cut_power(&host->disk);
}

void sim_kill(struct sim *sim, unsigned index)
{
    stop(&sim->host[index], false);
}

void sim_cut_power(struct sim *sim, unsigned index)
{
    stop(&sim->host[index], true);
}

void sim_replace_disk(struct sim *sim, unsigned index, const struct sim_disk *backup)
{
    sim_kill(sim, index);
    sim_trace(sim, "n%u's disk is %s", index, backup != NULL ? "restored" : "wiped");
    ledger_note_loss(sim, index);
    if (backup != NULL)
        sim_disk_copy(&sim->host[index].disk, backup);
    else
        sim_disk_clear(&sim->host[index].disk);
}

static bool never_scarce(void)
{
    return false;
}

bool sim_start(struct sim *sim, unsigned index)
{
    struct sim_host *host = &sim->host[index];
    if (host->node != NULL)
        return true;
    struct error err;
    struct node_network network = network_of_host(host);
    network.log = log_line;
    host->disk_calls = sim_disk_as_disk(&host->disk);
    host->store = (struct store){.disk = &host->disk_calls, .warn = log_line, .warn_context = host};
    struct node_storage storage = store_as_storage(&host->store);
    if (sim->options.adapt_storage != NULL)
        sim->options.adapt_storage(&storage);
    host->clock_offset = (millis)rng_between(1, 1000000) - sim->now;
    host->wake_at = sim->now;
    sim_trace(sim, "n%u starts", index);

    unsigned failures = host->disk.failures;
    static const struct node_limits plenty = {SIZE_MAX, SIZE_MAX, SIZE_MAX, never_scarce, 0, 0};
    host->node = node_new(&host->credentials, &network, &storage,
                          sim->options.limits != NULL ? sim->options.limits : &plenty,
                          sim_host_now(host), sim_date(sim) + host->date_offset, &err);
    bool started = host->node != NULL &&
                   store_load(&host->store, &host->credentials, host->node, &err) &&
                   node_start(host->node, sim_host_now(host), &err);
    if (started && !host->disk.crashed)
        return true;
    if (!host->disk.crashed && host->disk.failures == failures)
        sim_fail(sim, "n%u does not start: %s", index, err.text);
    stop(host, host->disk.crashed && host->crash_cuts_power);
    return false;
}

static struct sim_host *first_to_wake(struct sim *sim)
{
    struct sim_host *first = NULL;
    FOR_EACH_NODE (i, ALL_NODES) {
        struct sim_host *host = &sim->host[i];
        if (host->node != NULL && (first == NULL || host->wake_at < first->wake_at))
            first = host;
    }
    return first;
}

static void tick(struct sim_host *host)
{
    millis wake_at = node_tick(host->node, sim_host_now(host));
    host->wake_at = wake_at == NEVER ? NEVER : wake_at - host->clock_offset;
}

static void move_clock(struct sim *sim, millis time)
{
    if (time > sim->now) {
        sim->now = time;
        sim->steps_this_instant = 0;
    } else if (++sim->steps_this_instant > STEPS_PER_INSTANT_MAX) {
        sim_fail(sim, "a node spins: it always wants another tick at once");
    }
}

bool sim_step(struct sim *sim, millis until)
{
    if (!sim_ok(sim))
        return false;
    struct sim_host *host = first_to_wake(sim);
    millis arrival = network_next_arrival(sim);
    millis next = earliest(arrival, host != NULL ? host->wake_at : NEVER);
    move_clock(sim, earliest(next, until));
    if (next > until)
        return false;
    sim->steps++;
    if (arrival == next)
        host = network_deliver_next(sim);
    else
        tick(host);
    if (host != NULL && host->disk.crashed)
        stop(host, host->crash_cuts_power);
    if (host != NULL && host->node != NULL)
        audit_bounds(host);
    ledger_check(sim);
    return sim_ok(sim);
}

void sim_run(struct sim *sim, millis duration)
{
    SIM_RUN_UNTIL(sim, false, duration);
}

static bool all_serve(const struct sim *sim)
{
    FOR_EACH_NODE (i, sim_running(sim)) {
        if (!node_keyring(sim->host[i].node)->ready)
            return false;
    }
    return true;
}

struct sim *sim_new(const struct sim_options *options)
{
    struct error err;
    sim_require(crypto_init(&err), &err);
    rng_seed(options->seed);
    struct sim *sim = sim_allocate(sizeof(*sim));
    sim->options = *options;
    FOR_EACH_NODE (i, ALL_NODES) {
        sim->host[i].sim = sim;
        sim->host[i].index = i;
        (void)snprintf(sim->host[i].address, ADDRESS_SIZE, "n%u.example:7411", i);
    }
    sim_require(identity_generate(&sim->admin, &err) && identity_generate(&sim->cron, &err), &err);
    sim->chain.cluster = sim->admin.pin;
    sim->admins[0] = sim->admin;
    sim->roster.cron = sim->cron.pin;
    sim_change_roster(sim, set_lowest(ALL_NODES, options->nodes), 0);
    FOR_EACH_NODE (i, sim->roster.nodes)
        (void)sim_start(sim, i);
    SIM_RUN_UNTIL(sim, all_serve(sim), SIM_PATIENCE);
    return sim;
}

void sim_free(struct sim *sim)
{
    FOR_EACH_NODE (i, ALL_NODES) {
        node_free(sim->host[i].node);
        sim_disk_clear(&sim->host[i].disk);
        credentials_free(&sim->host[i].credentials);
        buffer_free(&sim->host[i].log);
    }
    for (unsigned i = 0; i < sim->key_count; i++)
        sim_key_free(sim->keys[i]);
    network_free(&sim->network);
    ledger_free(&sim->ledger);
    audit_free(&sim->audit);
    free(sim->roster_entry);
    chain_free(&sim->chain);
    free(sim);
}
