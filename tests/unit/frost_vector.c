/*
 * Usage: frost-vector PUBLIC_KEY MESSAGE (INDEX SHARE HIDING_RANDOMNESS BINDING_RANDOMNESS)...
 *
 * Signs with these bytes in the place of random ones, for a test that holds RFC 9591's vector. It
 * prints d, e, D, E and z_i for each signer, and then the signature. All but INDEX are in hex.
 */
#include "crypto/ed25519/frost.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ARGUMENTS_PER_SIGNER 4

static size_t read_hex(void *bytes, size_t size, const char *hex)
{
    size_t len = 0;
    if (sodium_hex2bin(bytes, size, hex, strlen(hex), NULL, &len, NULL) != 0)
        abort();
    return len;
}

static void print_hex(const void *bytes, size_t len)
{
    char hex[2 * ED25519_SIGNATURE_LEN + 1];
    puts(sodium_bin2hex(hex, sizeof(hex), bytes, len));
}

int main(int argc, char **argv)
{
    uint8_t public_key[ED25519_LEN];
    uint8_t message[64];
    uint8_t signature[ED25519_SIGNATURE_LEN];
    uint8_t shares[NODE_SLOTS][ED25519_LEN];
    struct frost_nonce nonces[NODE_SLOTS];
    struct frost_commitment entries[MAX_NODES];
    struct frost_answer answers[NODE_SLOTS];
    struct frost_package package = {public_key, {message, 0}, {0, entries}};
    if (argc < 3)
        return 1;
    (void)read_hex(public_key, sizeof(public_key), argv[1]);
    package.message.len = read_hex(message, sizeof(message), argv[2]);
    for (int at = 3; at + ARGUMENTS_PER_SIGNER <= argc; at += ARGUMENTS_PER_SIGNER) {
        unsigned i = (unsigned)strtoul(argv[at], NULL, 10) % NODE_SLOTS;
        struct frost_nonce fresh;
        (void)read_hex(shares[i], ED25519_LEN, argv[at + 1]);
        (void)read_hex(fresh.hiding, ED25519_LEN, argv[at + 2]);
        (void)read_hex(fresh.binding, ED25519_LEN, argv[at + 3]);
        if (!frost_commit(&fresh, shares[i], &nonces[i], &entries[set_size(package.list.signers)]))
            return 1;
        package.list.signers |= node_bit(i);
    }
    FOR_EACH_NODE (i, package.list.signers) {
        if (!frost_sign(&package, i, &nonces[i], shares[i], &answers[i]))
            return 1;
        print_hex(nonces[i].hiding, ED25519_LEN);
        print_hex(nonces[i].binding, ED25519_LEN);
        print_hex(frost_entry(&package.list, i)->hiding, ED25519_LEN);
        print_hex(frost_entry(&package.list, i)->binding, ED25519_LEN);
        print_hex(answers[i].z, ED25519_LEN);
    }
    if (!frost_combine_var(&package, answers, signature))
        return 1;
    print_hex(signature, sizeof(signature));
    return 0;
}
