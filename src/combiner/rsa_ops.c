#include "hermes/combiner.h"

#include "crypto/context.h"
#include "crypto/rsa/blind.h"
#include "crypto/rsa/pad.h"

static bool decrypt_blinded(struct combiner *combiner, struct span x, struct buffer *block,
                            struct error *err)
{
    const struct rsa_key *key = combiner_public_key(combiner)->rsa;
    struct fixed_int unblinder;
    struct buffer blinded = {0};
    struct buffer root = {0};
    bool ok = rsa_blind(key, x, &blinded, &unblinder) || FAIL_OPENSSL(err, "blind a ciphertext");
    const struct request request = {.operation = OPERATION_DECRYPT, .input = buffer_span(&blinded)};
    ok = ok && combiner_perform(combiner, &request, &root, err) &&
         (rsa_unblind(key, buffer_span(&root), &unblinder, block) || FAIL_MEMORY(err));
    fixed_int_wipe(&unblinder);
    buffer_free(&blinded);
    buffer_free(&root);
    return ok;
}

bool combiner_decrypt(struct combiner *combiner, struct span ciphertext, struct buffer *block,
                      struct error *err)
{
    /* The nodes enforce this too. Here it saves a round trip and names the cure. */
    if ((combiner_key_file(combiner)->rights & RIGHT_DECRYPT) == 0)
        return FAIL(err, ERROR_DENIED,
                    "this key file may not decrypt; have one issued with --allow sign,decrypt");
    switch (rsa_classify(combiner_public_key(combiner)->rsa, ciphertext)) {
    case RSA_VALUE_TOO_LARGE:
        return FAIL(err, ERROR_ARGUMENT, "the ciphertext is not below the modulus");
    case RSA_VALUE_OWN_ROOT:
        put_span(block, ciphertext);
        return !block->failed || FAIL_MEMORY(err);
    default:
        return decrypt_blinded(combiner, ciphertext, block, err);
    }
}
