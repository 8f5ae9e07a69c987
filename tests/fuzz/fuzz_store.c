/*
 * A file in a node's state directory. The input picks a kind of key, what else the directory has,
 * and a file, and gives the new contents. The node then starts, answers a client and takes part in
 * a reshare.
 */
#include "fuzz.h"

#include "world/policy.h"

#include <string.h>

enum directory {
    DIRECTORY_PLAIN,   /* with notes on rosters */
    DIRECTORY_POLICY,  /* with policies, a manifest and link keys */
    DIRECTORY_TO_SEAL, /* the same, and the node starts with a state key */
    DIRECTORY_SEALED,  /* it has done so before */
    DIRECTORY_COUNT
};

static struct state_key state_key = {.secret = {{1}}, .check = {{2}}};

static void give_state_key(struct node_storage *storage)
{
    struct store *store = storage->context;
    store->keys.current = &state_key;
}

/* The ledger has no say: a node that reads such files is no honest one. */
static struct sim *stopped_cluster(enum fuzz_key kind, enum directory directory)
{
    struct sim *sim = fuzz_cluster(kind);
    if (directory == DIRECTORY_PLAIN)
        fuzz_give_notes(sim);
    if (directory >= DIRECTORY_POLICY) {
        sim_set_policy(sim, (struct sim_policy){.admins = 3, .quorum = 2, .link_keys = true},
                       sim_running(sim));
        sim_run(sim, 2000);
    }
    sim->ledger.liars = ALL_NODES;
    sim_kill(sim, 1);
    if (directory >= DIRECTORY_TO_SEAL)
        sim->options.adapt_storage = give_state_key;
    if (directory == DIRECTORY_SEALED && sim_start(sim, 1))
        sim_kill(sim, 1);
    return sim;
}

static struct sim_file *pick_file(const struct sim_disk *disk, unsigned position)
{
    while (disk->names[position % disk->count].live == NULL)
        position++;
    return disk->names[position % disk->count].live;
}

bool fuzz_one(struct span input)
{
    struct error err;
    struct reader in = reader_of(input);
    unsigned choice = get_u8(&in);
    enum fuzz_key kind = choice % KEY_KIND_COUNT;
    struct sim *sim = stopped_cluster(kind, choice / KEY_KIND_COUNT % DIRECTORY_COUNT);
    struct sim_file *file = pick_file(&sim->host[1].disk, get_u8(&in));
    buffer_free(&file->contents);
    fuzz_seal(&file->contents, in.rest, &sim->admin);

    bool started = sim_start(sim, 1);
    bool accepted = started && !sim->host[1].store.has_damaged_files;
    if (started) {
        sim_run(sim, 20);
        if (kind != KEY_EC)
            (void)sim_signs(sim, sim->keys[0], ALL_NODES);
        (void)sim_reshare(sim, sim->keys[0], 1, &err);
    } else if (strstr(sim->failure, "does not start") != NULL) {
        sim->failure[0] = '\0'; /* as it must with some files, such as a damaged chain */
    }
    fuzz_cluster_free(sim);
    return accepted;
}

static void seed_each_file(enum fuzz_key kind, enum directory directory)
{
    struct sim *sim = stopped_cluster(kind, directory);
    const struct sim_disk *disk = &sim->host[1].disk;
    for (unsigned i = 0; i < disk->count; i++) {
        struct buffer input = {0};
        const struct buffer *contents = &pick_file(disk, i)->contents;
        put_u8(&input, directory * KEY_KIND_COUNT + kind);
        put_u8(&input, i);
        put_bytes(&input, contents->data, contents->len - ID_LEN);
        fuzz_seed(&input);
    }
    fuzz_cluster_free(sim);
}

void fuzz_make_seeds(void)
{
    for (enum fuzz_key kind = 0; kind < KEY_KIND_COUNT; kind++)
        seed_each_file(kind, DIRECTORY_PLAIN);
    for (enum directory directory = DIRECTORY_POLICY; directory < DIRECTORY_COUNT; directory++)
        seed_each_file(KEY_EC, directory);
}
