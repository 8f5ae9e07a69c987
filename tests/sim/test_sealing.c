/* Sealing, changing the key and unsealing, with a fault at every write. */
#include "helpers/scene.h"

#define SEEDS 4
#define FILES_MAX 16
#define DAMAGED_NAME STORE_DAMAGED STORE_SHARE "2"
#define DAMAGED_TEXT "most of a share"

static struct state_key *first;
static struct state_key *second;
static struct state_keys both;
/* What node 1 is started with. */
static struct state_keys given;

static void give_keys(struct node_storage *storage)
{
    struct sim_host *host = storage->context;
    host->disk.keys = &both;
    if (host->index == 1)
        host->store.keys = given;
}

static struct sim *open_cluster(uint64_t seed, struct state_key *key)
{
    given = (struct state_keys){key, NULL};
    struct sim *sim =
        sim_new(&(struct sim_options){.seed = seed, .nodes = 3, .adapt_storage = give_keys});
    assert_non_null(sim_split(sim, FAMILY_RSA, 2));
    assert_non_null(sim_split(sim, FAMILY_EC, 2));
    sim_run(sim, 1000);
    assert_string_equal(sim->failure, "");
    assert_int_equal(sim_disk_count(&sim->host[1].disk, STORE_SHARE), 2);
    return sim;
}

/* Files that the test keeps a reference to, and so can read after their names are gone. */
struct blocks {
    struct sim_file *file[FILES_MAX];
    unsigned count;
};

static struct blocks hold_files(struct sim_disk *disk, const char *prefix)
{
    struct blocks blocks = {0};
    for (unsigned i = 0; i < disk->count; i++) {
        if (disk->names[i].live != NULL && sim_name_starts_with(&disk->names[i], prefix)) {
            blocks.file[blocks.count++] = disk->names[i].live;
            disk->names[i].live->references++;
        }
    }
    return blocks;
}

/* Lets go of them, and counts those that were overwritten. */
static unsigned count_zeroed(const struct blocks *blocks)
{
    unsigned count = 0;
    for (unsigned i = 0; i < blocks->count; i++) {
        struct sim_file *file = blocks->file[i];
        size_t zeros = 0;
        while (zeros < file->contents.len && file->contents.data[zeros] == 0)
            zeros++;
        count += zeros == file->contents.len;
        sim_file_release(file);
    }
    return count;
}

static unsigned count_under(const struct sim_disk *disk, const struct state_key *key)
{
    unsigned count = 0;
    for (unsigned i = 0; i < disk->count; i++) {
        const struct sim_name *name = &disk->names[i];
        count += name->live != NULL && sim_name_starts_with(name, STORE_SHARE) &&
                 state_file_has_key(buffer_span(&name->live->contents), key);
    }
    return count;
}

static unsigned owner_format(struct sim_host *host)
{
    struct buffer file = {0};
    assert_int_equal(host->disk_calls.read(&host->disk, STORE_OWNER, SIZE_MAX, &file), 0);
    unsigned format = envelope_format(buffer_span(&file));
    buffer_free(&file);
    return format;
}

static bool shows_damaged_text(struct sim_host *host)
{
    struct buffer file = {0};
    assert_int_equal(host->disk_calls.read(&host->disk, DAMAGED_NAME, SIZE_MAX, &file), 0);
    bool shows = memmem(file.data, file.len, DAMAGED_TEXT, strlen(DAMAGED_TEXT)) != NULL;
    buffer_free(&file);
    return shows;
}

enum fault {
    FAULT_KILL,
    FAULT_POWER_CUT,
    FAULT_FAILED_WRITE,
    FAULT_COUNT
};

/* False if the change has fewer writes than `step`. */
static bool change_with_fault(struct sim *sim, const struct sim_disk *before,
                              struct state_keys change, enum fault fault, unsigned step)
{
    struct sim_host *host = &sim->host[1];
    sim_kill(sim, 1);
    sim_disk_copy(&host->disk, before);
    struct blocks old = hold_files(&host->disk, STORE_SHARE);
    struct blocks damaged = hold_files(&host->disk, STORE_DAMAGED);
    struct blocks discarded = hold_files(&host->disk, STORE_DISCARDED);
    unsigned faults = host->crashes + host->disk.failures;
    given = change;
    host->crash_cuts_power = fault == FAULT_POWER_CUT;
    *(fault == FAULT_FAILED_WRITE ? &host->disk.fail_in : &host->disk.crash_in) = step;
    (void)sim_start(sim, 1);
    host->disk.fail_in = 0;
    sim_kill(sim, 1);
    assert_int_equal(sim_disk_count(&host->disk, STORE_SHARE), 2);
    assert_true(count_under(&host->disk, NULL) == 2 || owner_format(host) == 2);

    assert_true(sim_start(sim, 1));
    sim_cut_power(sim, 1);
    given.old = NULL;
    assert_true(sim_start(sim, 1));
    assert_int_equal(count_under(&host->disk, change.current), 2);
    assert_int_equal(owner_format(host), change.current != NULL ? 2 : 1);
    assert_int_equal(sim_disk_count(&host->disk, STORE_DISCARDED), 0);
    assert_int_equal(sim_disk_count(&host->disk, STORE_DAMAGED), 1);
    assert_int_equal(shows_damaged_text(host), change.current == NULL);
    assert_int_equal(count_zeroed(&old), 2);
    assert_int_equal(count_zeroed(&discarded), 1);
    assert_int_equal(count_zeroed(&damaged), 1);
    return host->crashes + host->disk.failures > faults;
}

static void add_file(struct sim_disk *disk, const char *name)
{
    struct disk calls = sim_disk_as_disk(disk);
    assert_int_equal(calls.create(disk, name, BYTES(DAMAGED_TEXT)), 0);
}

/* No step is taken in between, so nothing but its disk can give node 1 its shares. */
static void change_with_every_fault(struct state_keys change)
{
    static struct sim_disk before;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct sim *sim = open_cluster(seed, change.old);
        sim_kill(sim, 1);
        add_file(&sim->host[1].disk, DAMAGED_NAME);
        assert_true(sim_start(sim, 1));
        sim_disk_copy(&before, &sim->host[1].disk);
        add_file(&before, STORE_DISCARDED STORE_SHARE "1");
        for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
            unsigned step = 1;
            while (change_with_fault(sim, &before, change, fault, step))
                step++;
            assert_true(step > 15);
        }
        sim_kill(sim, 2);
        sim_run(sim, A_LONG_WHILE);
        assert_true(sim_signs(sim, sim->keys[0], node_bit(1) | node_bit(3)));
        sim_disk_clear(&before);
        scene_close(sim);
    }
}

TEST(sealing_survives_a_fault_at_every_write)
{
    change_with_every_fault((struct state_keys){first, NULL});
}

TEST(so_does_a_change_of_key)
{
    change_with_every_fault((struct state_keys){second, first});
}

TEST(so_does_unsealing)
{
    change_with_every_fault((struct state_keys){NULL, first});
}

TEST(a_start_without_a_key_overwrites_nothing)
{
    struct sim *sim = open_cluster(1, NULL);
    struct blocks old = hold_files(&sim->host[1].disk, STORE_SHARE);
    sim_kill(sim, 1);
    assert_true(sim_start(sim, 1));
    assert_int_equal(old.count, 2);
    assert_int_equal(count_zeroed(&old), 0);
    scene_close(sim);
}

TEST(the_ledger_follows_a_sealed_node_through_reshares_and_heals)
{
    struct sim *sim = open_cluster(1, first);
    struct error err;
    assert_true(sim_reshare(sim, sim->keys[0], 1, &err));
    scene_wipe(sim, 1);
    sim_run(sim, A_LONG_WHILE);
    assert_int_equal(count_under(&sim->host[1].disk, first), 2);
    assert_true(set_has(ledger_adopted(sim, &scene_adopted(sim)->key.id)->holders, 1));
    scene_close(sim);
}

static int make_keys(void **state)
{
    struct error err;
    if (start_crypto(state) != 0)
        return 1;
    first = state_key_derive(SPAN_OF((uint8_t[32]){1}), &err);
    second = state_key_derive(SPAN_OF((uint8_t[32]){2}), &err);
    both = (struct state_keys){first, second};
    return first == NULL || second == NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sealing_survives_a_fault_at_every_write),
        cmocka_unit_test(so_does_a_change_of_key),
        cmocka_unit_test(so_does_unsealing),
        cmocka_unit_test(a_start_without_a_key_overwrites_nothing),
        cmocka_unit_test(the_ledger_follows_a_sealed_node_through_reshares_and_heals),
    };
    return cmocka_run_group_tests(tests, make_keys, NULL);
}
