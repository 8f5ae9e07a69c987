/*
 * A file in a node's state directory. The input picks a kind of key and a file, and gives the new
 * contents. The node then starts, answers a client and takes part in a reshare.
 */
#include "fuzz.h"

#include <string.h>

/* The ledger has no say: a node that reads such files is no honest one. */
static struct sim *stopped_cluster(enum fuzz_key kind)
{
    struct sim *sim = fuzz_cluster(kind);
    sim->ledger.liars = ALL_NODES;
    sim_kill(sim, 1);
    return sim;
}

bool fuzz_one(struct span input)
{
    struct error err;
    struct reader in = reader_of(input);
    enum fuzz_key kind = get_u8(&in) % KEY_KIND_COUNT;
    struct sim *sim = stopped_cluster(kind);
    struct sim_disk *disk = &sim->host[1].disk;
    struct sim_file *file = disk->names[get_u8(&in) % disk->count].live;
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
        sim->failure[0] = '\0'; /* as it must, with a newer format or another node's directory */
    }
    fuzz_cluster_free(sim);
    return accepted;
}

void fuzz_make_seeds(void)
{
    for (enum fuzz_key kind = 0; kind < KEY_KIND_COUNT; kind++) {
        struct sim *sim = stopped_cluster(kind);
        const struct sim_disk *disk = &sim->host[1].disk;
        for (unsigned i = 0; i < disk->count; i++) {
            struct buffer input = {0};
            const struct buffer *contents = &disk->names[i].live->contents;
            put_u8(&input, kind);
            put_u8(&input, i);
            put_bytes(&input, contents->data, contents->len - ID_LEN);
            fuzz_seed(&input);
        }
        fuzz_cluster_free(sim);
    }
}
