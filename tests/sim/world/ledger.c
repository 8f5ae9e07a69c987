#include "world/actors.h"

#include "config/envelope.h"
#include "node/epochs/lifecycle.h"

#include <inttypes.h>
#include <stdlib.h>

/* A key's staged epochs, and as many again from before its last deal or roster. */
#define SHARE_FILES_MAX (2 * STAGED_EPOCHS_MAX)

/* Not rule_quorum, which is among the things on trial. */
unsigned ledger_tolerance(unsigned nodes, unsigned threshold)
{
    millis l = nodes;
    millis k = threshold;
    return (unsigned)latest(0, latest(earliest(l, 2 * k - 1), l - k + 1) - k);
}

static struct ledger_epoch *enter(struct sim *sim, struct span encoded)
{
    for (struct ledger_epoch *known = sim->ledger.newest; known != NULL; known = known->older) {
        if (span_equal_var(buffer_span(&known->record->encoded), encoded))
            return known;
    }
    struct error err;
    struct record *record = record_verify(encoded, NULL, &err);
    if (record == NULL) {
        sim_fail(sim, "a node stored a bad record: %s", err.text);
        return NULL;
    }
    struct ledger_epoch *epoch = sim_allocate(sizeof(*epoch));
    *epoch = (struct ledger_epoch){.older = sim->ledger.newest, .record = record};
    return sim->ledger.newest = epoch;
}

/* NULL for a file that is not whole. */
static struct ledger_epoch *examine(struct sim_host *host, struct sim_file *file,
                                    enum file_kind kind)
{
    struct reader in;
    struct error err;
    if (file->examined)
        return file->epoch;
    file->examined = true;
    file->epoch = envelope_open(sim_disk_in_clear(&host->disk, file), kind, &in, &err)
                      ? enter(host->sim, get_blob(&in))
                      : NULL;
    if (file->epoch == NULL || kind != FILE_STATE_SHARE)
        return file->epoch;
    (void)get_u64(&in);
    if (!record_accepts_share(file->epoch->record, host->index, get_blob(&in)))
        sim_fail(host->sim, "n%u stored a share that does not fit its commitments", host->index);
    return file->epoch;
}

/* A share counts once it is surely durable, and an adoption as soon as it may be. */
static void read_name(struct sim_host *host, const struct sim_name *name)
{
    struct ledger_epoch *epoch = NULL;
    if (name->live == NULL)
        return;
    if (sim_name_starts_with(name, STORE_SHARE) &&
        (epoch = examine(host, name->live, FILE_STATE_SHARE)) != NULL && name->synced != NULL &&
        examine(host, name->synced, FILE_STATE_SHARE) == epoch)
        epoch->holders |= node_bit(host->index);
    if (sim_name_starts_with(name, STORE_ADOPTED) &&
        (epoch = examine(host, name->live, FILE_STATE_ADOPTED)) != NULL) {
        epoch->adopters |= node_bit(host->index);
        epoch->adopted |= !set_has(host->sim->ledger.liars, host->index);
    }
}

static void read_disk(struct sim_host *host)
{
    struct sim *sim = host->sim;
    for (struct ledger_epoch *epoch = sim->ledger.newest; epoch != NULL; epoch = epoch->older) {
        epoch->holders &= ~node_bit(host->index);
        epoch->adopters &= ~node_bit(host->index);
    }
    for (unsigned i = 0; i < host->disk.count; i++)
        read_name(host, &host->disk.names[i]);
    /* The owner, the roster and an unfinished file; for each key two entries and an adoption. */
    unsigned files = sim_disk_count(&host->disk, "");
    /* With a policy: the chain, the link keys, and a page for each manifest. */
    uint64_t of_policies = sim->chain.newest != NULL ? 2 + chain_version(&sim->chain) : 0;
    if (files > 3 + of_policies + sim->key_count * (3 + SHARE_FILES_MAX) ||
        host->disk.count == SIM_NAMES_MAX)
        sim_fail(sim, "n%u has piled up %u files", host->index, files);
    host->disk.changed = false;
}

const struct ledger_epoch *ledger_adopted(const struct sim *sim, const struct id *key_id)
{
    const struct ledger_epoch *highest = NULL;
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        if (at->adopted && id_equal(&at->record->key.id, key_id) &&
            (highest == NULL || epoch_compare(&at->record->epoch, &highest->record->epoch) > 0))
            highest = at;
    }
    return highest;
}

static bool is_within_budget(const struct sim *sim, const struct ledger_epoch *entry, node_set more)
{
    const struct epoch *epoch = &entry->record->epoch;
    node_set faulty = sim->ledger.liars | (entry->lost & ~entry->holders) | more;
    return set_size(faulty & epoch->nodes) <=
           ledger_tolerance(set_size(epoch->nodes), epoch->threshold);
}

static void check_key(struct sim *sim, const struct sim_key *key)
{
    const struct ledger_epoch *adopted = ledger_adopted(sim, &key->id);
    if (adopted == NULL || key->deleted || !is_within_budget(sim, adopted, 0))
        return;
    const struct epoch *epoch = &adopted->record->epoch;
    unsigned honest = set_size(adopted->holders & ~sim->ledger.liars);
    if (honest < epoch->threshold)
        sim_fail(sim,
                 LEDGER_KEY_LOST ": epoch %" PRIu64 " of %s is adopted and needs %u shares, but "
                                 "honest disks have %u",
                 epoch->number, key->name, epoch->threshold, honest);
}

void ledger_check(struct sim *sim)
{
    bool changed = false;
    FOR_EACH_NODE (i, ALL_NODES) {
        if (sim->host[i].disk.changed) {
            read_disk(&sim->host[i]);
            changed = true;
        }
    }
    for (unsigned i = 0; changed && i < sim->key_count; i++)
        check_key(sim, sim->keys[i]);
}

bool ledger_can_spare(struct sim *sim, unsigned index)
{
    ledger_check(sim);
    for (const struct ledger_epoch *at = sim->ledger.newest; at != NULL; at = at->older) {
        const struct ledger_epoch *adopted = ledger_adopted(sim, &at->record->key.id);
        if ((adopted == NULL || epoch_compare(&at->record->epoch, &adopted->record->epoch) >= 0) &&
            set_has(at->holders, index) && !is_within_budget(sim, at, node_bit(index)))
            return false;
    }
    return true;
}

void ledger_note_loss(struct sim *sim, unsigned index)
{
    ledger_check(sim);
    for (struct ledger_epoch *epoch = sim->ledger.newest; epoch != NULL; epoch = epoch->older)
        epoch->lost |= epoch->holders & node_bit(index);
}

void ledger_free(struct ledger *ledger)
{
    for (struct ledger_epoch *epoch = ledger->newest, *older = NULL; epoch != NULL; epoch = older) {
        older = epoch->older;
        record_release(epoch->record);
        free(epoch);
    }
}
