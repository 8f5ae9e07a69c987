/* Each limit on secret memory holds when it is small. The same scenario with room is the control.
 */
#include "helpers/stock.h"

#define NODES 3

static bool is_scarce;

static bool report_scarcity(void)
{
    return is_scarce;
}

static struct sim *open_with(enum key_family family, const struct node_limits *limits)
{
    is_scarce = false;
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = NODES, .limits = limits});
    (void)sim_split(sim, family, 2);
    return sim;
}

static bool reshares(size_t run_bytes, bool scarce)
{
    struct error err;
    const struct node_limits limits = {run_bytes, SIZE_MAX, SIZE_MAX, report_scarcity, 0, 0};
    struct sim *sim = open_with(FAMILY_RSA, &limits);
    is_scarce = scarce;
    bool ok = sim_reshare(sim, sim->keys[0], 1, &err);
    assert_int_equal(sim_logged(sim, 1, "too little secret memory"), !ok);
    assert_true(sim_signs(sim, sim->keys[0], ALL_NODES));
    scene_close(sim);
    return ok;
}

TEST(waiting_messages_are_limited_only_while_memory_is_scarce)
{
    assert_false(reshares(64, true));
    assert_true(reshares(64, false));
    assert_true(reshares(1 << 20, true));
}

struct peaks {
    unsigned batch_size;
    size_t stock_bytes;
};

/* Of node 1's own batches, while it gives out tickets that nobody uses. */
static struct peaks peaks_with(size_t presign_bytes, size_t stock_bytes)
{
    const struct node_limits limits = {SIZE_MAX, presign_bytes, stock_bytes, report_scarcity, 0, 0};
    struct sim *sim = open_with(FAMILY_EC, &limits);
    struct peaks peaks = {0};
    for (unsigned n = 0; n < 40; n++) {
        size_t bytes = 0;
        (void)scene_ticket(sim, 1);
        FOR_EACH_BATCH (batch, stock_of(sim_node_key(sim, 1, sim->keys[0]))) {
            bytes += batch->leader == 1 ? BATCH_SECRET_BYTES : 0;
            if (batch->leader == 1 && batch->size > peaks.batch_size)
                peaks.batch_size = batch->size;
        }
        peaks.stock_bytes = bytes > peaks.stock_bytes ? bytes : peaks.stock_bytes;
    }
    /* Demand above the limit may push a batch out before its ticket is used, so let it fade. */
    sim_run(sim, A_LONG_WHILE);
    assert_true(scene_signs_at_once(sim, 1));
    scene_close(sim);
    return peaks;
}

TEST(batches_shrink_to_the_memory_for_presigning)
{
    /* Room for five presignatures of each leader. */
    assert_in_range(peaks_with((size_t)5 * NODES * (1024 + 400 * NODES), SIZE_MAX).batch_size, 1,
                    5);
    assert_true(peaks_with(SIZE_MAX, SIZE_MAX).batch_size >= 16);
}

TEST(old_batches_make_room_in_a_small_stock)
{
    size_t part = (size_t)2 * BATCH_SECRET_BYTES;
    assert_in_range(peaks_with(SIZE_MAX, NODES * part).stock_bytes, 1, part);
    assert_true(peaks_with(SIZE_MAX, SIZE_MAX).stock_bytes > part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiting_messages_are_limited_only_while_memory_is_scarce),
        cmocka_unit_test(batches_shrink_to_the_memory_for_presigning),
        cmocka_unit_test(old_batches_make_room_in_a_small_stock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
