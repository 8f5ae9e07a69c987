/* Several answers in one call: each is right, and the kernels leave nothing on the stack. */
#include "base/secret/pages.h"
#include "base/secret/stack.h"
#include "crypto/random.h"
#include "crypto/rsa/partial.h"
#include "support/unit.h"

#define BATCH (3 * MODEXP_LANES_MAX)
/* The frames of the callers, which hold only the answers. */
#define CALLERS_SIZE ((size_t)32 << 10)
/* What the wipe's own calls leave, below what it wipes. */
#define RETURN_ADDRESSES_MAX 512

struct batch {
    size_t count;
    struct rsa_key *keys[BATCH];
    uint8_t shares[BATCH][40];
    uint8_t inputs[BATCH][RSA_MAX_BYTES];
    struct buffer answers[BATCH];
    struct partial partials[BATCH];
};

/* Each has a key of its own. */
static void add(struct batch *batch, size_t width)
{
    const size_t i = batch->count++;
    uint8_t *n = batch->inputs[i];
    assert_true(random_bytes(n, width / 8) &&
                random_bytes(batch->shares[i], sizeof(batch->shares[i])));
    n[0] |= 0x80;
    n[width / 8 - 1] |= 1;
    batch->keys[i] = rsa_key_new((struct span){n, width / 8}, BYTES("\1\0\1"));
    assert_non_null(batch->keys[i]);
    n[0] = 1;
    batch->partials[i] = (struct partial){
        batch->keys[i], SPAN_OF(batch->shares[i]), {n, width / 8}, &batch->answers[i], false};
}

static void check_and_free(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct rsa_key *key = batch->keys[i];
        struct buffer expected = {0};
        BN_CTX *scratch = scratch_open();
        BIGNUM *x = rsa_residue_var(key, (struct span){batch->inputs[i], key->len}, scratch);
        BIGNUM *share = BN_bin2bn(batch->shares[i], sizeof(batch->shares[i]), BN_CTX_get(scratch));
        assert_true(BN_mod_exp(x, x, share, key->n, scratch) && put_residue(&expected, key, x));
        assert_span_equal(buffer_span(&batch->answers[i]), buffer_span(&expected));
        scratch_close(scratch);
        buffer_free(&expected);
        buffer_free(&batch->answers[i]);
        rsa_key_free(batch->keys[i]);
    }
}

TEST(any_number_of_answers_with_keys_of_mixed_sizes)
{
    static const size_t widths[] = {2048, 3072, 2048, 2560, 2048, 3072, 2048, 4096};
    for (size_t count = 1; count <= BATCH; count++) {
        struct batch batch = {0};
        while (batch.count < count)
            add(&batch, widths[batch.count % COUNT_OF(widths)]);
        rsa_raise_all(batch.partials, count);
        check_and_free(&batch);
    }
}

struct trial {
    struct batch batch;
    bool skips_the_wipe;
    uint8_t *stack;
    size_t bytes_left;
};

__attribute__((noinline)) static void raise_without_wiping(const struct partial *partial)
{
    struct power power = {&partial->key->modulus, partial->x, .exponent = partial->share};
    modexp_raise(MODEXP_AVX2_X4, &power, 1);
    put_fixed_int(partial->answer, &power.result, partial->key->len);
}

static void raise_and_search(void *context)
{
    struct trial *trial = context;
    if (trial->skips_the_wipe)
        raise_without_wiping(trial->batch.partials);
    else
        rsa_raise_all(trial->batch.partials, trial->batch.count);
    for (size_t i = 0; i < SECRET_STACK_SIZE - CALLERS_SIZE; i++)
        trial->bytes_left += trial->stack[i] != 0;
}

/* On a stack like a worker's, whose guard page also shows that the kernel fits. */
static size_t bytes_left_by(size_t count, bool skips_the_wipe)
{
    if (modexp_first_kernel(4096) == MODEXP_NONE)
        skip();
    struct trial trial = {.skips_the_wipe = skips_the_wipe,
                          .stack = secret_pages_map(SECRET_STACK_SIZE, false)};
    while (trial.batch.count < count)
        add(&trial.batch, 4096);
    assert_true(trial.stack != NULL && secret_stack_call(trial.stack, raise_and_search, &trial));
    check_and_free(&trial.batch);
    return trial.bytes_left;
}

TEST(the_wipe_reaches_as_deep_as_the_widest_kernel)
{
    for (size_t count = 1; count <= MODEXP_LANES_MAX; count *= 2)
        assert_in_range(bytes_left_by(count, false), 0, RETURN_ADDRESSES_MAX);
}

TEST(control_a_kernel_leaves_its_table_on_the_stack)
{
    assert_true(bytes_left_by(1, true) > 10 * (size_t)RETURN_ADDRESSES_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_answers_with_keys_of_mixed_sizes),
        cmocka_unit_test(the_wipe_reaches_as_deep_as_the_widest_kernel),
        cmocka_unit_test(control_a_kernel_leaves_its_table_on_the_stack),
    };
    return RUN_TESTS(tests);
}
