#include "base/secret/heap.h"
#include "base/secret/pages.h"
#include "support/unit.h"

#include <openssl/crypto.h>
#include <pthread.h>

#define KIB ((size_t)1024)
/* Not a power of two, so some blocks have no buddy. */
#define SIZE (192 * KIB)
#define HEADER 16
#define SLOTS 64

static struct heap *enter_new(enum heap_kind kind)
{
    struct heap *heap = heap_new(SIZE, kind);
    assert_non_null(heap);
    secret_pages_open();
    (void)heap_enter(heap);
    return heap;
}

static void assert_whole_again(void)
{
    assert_int_equal(heap_used(), 0);
    void *large = heap_take(128 * KIB - HEADER);
    void *small = heap_take(64 * KIB - HEADER);
    assert_true(secret_pages_contain(large) && secret_pages_contain(small));
    heap_release(large);
    heap_release(small);
    (void)heap_enter(ORDINARY_HEAP);
}

__attribute__((no_sanitize("address"))) static size_t count_bytes(const volatile uint8_t *bytes,
                                                                  size_t len, uint8_t value)
{
    size_t count = 0;
    for (size_t i = 0; i < len; i++)
        count += bytes[i] == value;
    return count;
}

/* Returns its argument unless a block was misaligned, or changed while it was held. */
static void *churn(void *heap)
{
    static _Atomic uint32_t seeds;
    uint32_t dice = ++seeds;
    uint8_t *blocks[SLOTS] = {0};
    size_t lens[SLOTS] = {0};
    bool intact = true;
    (void)heap_enter(heap);
    for (unsigned turn = 0; turn < 20000; turn++) {
        dice = dice * 1664525 + 1013904223;
        uint8_t slot = (uint8_t)(dice >> 26);
        intact &= count_bytes(blocks[slot], lens[slot], slot) == lens[slot];
        heap_release(blocks[slot]);
        lens[slot] = (dice >> 8 & 0x3fff) >> (dice >> 22 & 7);
        blocks[slot] = heap_take(lens[slot]);
        intact &= (uintptr_t)blocks[slot] % _Alignof(max_align_t) == 0;
        if (blocks[slot] == NULL)
            lens[slot] = 0;
        else
            memset(blocks[slot], slot, lens[slot]);
    }
    for (size_t slot = 0; slot < SLOTS; slot++)
        heap_release(blocks[slot]);
    return intact ? heap : NULL;
}

TEST(blocks_of_two_threads_never_overlap_and_merge_again)
{
    pthread_t other;
    void *result = NULL;
    struct heap *heap = enter_new(HEAP_KEYED);
    assert_int_equal(pthread_create(&other, NULL, churn, heap), 0);
    assert_non_null(churn(heap));
    assert_int_equal(pthread_join(other, &result), 0);
    assert_non_null(result);
    assert_whole_again();
}

TEST(a_full_keyed_heap_refuses)
{
    static void *blocks[SIZE / 64];
    (void)enter_new(HEAP_KEYED);
    assert_null(heap_take(128 * KIB - HEADER + 1));
    assert_null(heap_take(SIZE_MAX));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        assert_true(secret_pages_contain(blocks[i] = heap_take(64 - HEADER)));
    assert_int_equal(heap_used(), heap_size());
    assert_null(heap_take(1));
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        heap_release(blocks[i * 7 % COUNT_OF(blocks)]);
    assert_whole_again();
}

TEST(a_spilling_heap_falls_back_on_malloc)
{
    (void)enter_new(HEAP_SPILLING);
    void *inside = heap_take(100 * KIB);
    void *outside = heap_take(100 * KIB);
    assert_true(secret_pages_contain(inside));
    assert_true(outside != NULL && !secret_pages_contain(outside));
    heap_release(inside);
    heap_release(outside);
    assert_whole_again();
}

TEST(release_wipes)
{
    (void)enter_new(HEAP_KEYED);
    uint8_t *block = memset(heap_take(1000), 0xa5, 1000);
    assert_int_equal(count_bytes(block, 1000, 0xa5), 1000);
    heap_release(block);
    /* A free block starts with two links. */
    assert_int_equal(count_bytes(block + 16, 1000 - 16, 0), 1000 - 16);
    assert_whole_again();
}

TEST(openssl_borrows_only_when_lent_and_memory_stays_in_its_heap)
{
    (void)enter_new(HEAP_KEYED);
    char *ordinary = OPENSSL_strdup("ordinary");
    assert_false(heap_lend_to_openssl(true));
    char *secret = OPENSSL_strdup("secret");
    ordinary = OPENSSL_realloc(ordinary, 5000);
    assert_true(heap_lend_to_openssl(false));
    secret = OPENSSL_realloc(secret, 5000);
    assert_null(OPENSSL_realloc(secret, SIZE));

    assert_string_equal(ordinary, "ordinary");
    assert_string_equal(secret, "secret");
    assert_true(secret_pages_contain(secret) && !secret_pages_contain(ordinary));
    OPENSSL_free(ordinary);
    OPENSSL_free(secret);
    assert_whole_again();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_of_two_threads_never_overlap_and_merge_again),
        cmocka_unit_test(a_full_keyed_heap_refuses),
        cmocka_unit_test(a_spilling_heap_falls_back_on_malloc),
        cmocka_unit_test(release_wipes),
        cmocka_unit_test(openssl_borrows_only_when_lent_and_memory_stays_in_its_heap),
    };
    return heap_hook_openssl() ? RUN_TESTS(tests) : EXIT_FAILURE;
}
