#include "config/envelope.h"
#include "config/key_file.h"
#include "config/pem.h"
#include "support/cluster.h"
#include "support/unit.h"

#include <openssl/err.h>

typedef bool decoder(struct span contents, struct error *err);

static struct credentials credentials_of(enum role role, const struct identity *admin)
{
    return (struct credentials){
        role, new_identity(), {.cluster = admin->pin}, signed_roster(admin, 5, 1), roster_of(5, 1)};
}

static struct key_file key_file_of(unsigned rights)
{
    struct error err;
    struct identity admin = new_identity();
    struct key_file file = {
        .type = KEY_FILE_RSA,
        .credentials = credentials_of(ROLE_CLIENT, &admin),
        .key = {id_of(1), 1, "www", &scheme_d_rsa, 2, BYTES("\1key"), .spki = BYTES("spki")},
        .client_name = "web",
        .rights = rights,
        .rejection_secret = id_of(7),
        .known_addresses = {[3] = "192.0.2.3 2001:db8::3"},
    };
    file.entry = key_entry_sign(&file.key, &admin, &err);
    assert_ok(file.entry, &err);
    return file;
}

static struct buffer der_of(const struct key_file *file)
{
    struct error err;
    struct buffer pem = {0};
    struct buffer der = {0};
    assert_ok(key_file_encode(file, &pem, &err), &err);
    assert_true(pem_read(buffer_span(&pem), "PRIVATE KEY", &der));
    buffer_free(&pem);
    return der;
}

static struct buffer new_role_file(void)
{
    struct error err;
    struct identity admin = new_identity();
    struct credentials cron = credentials_of(ROLE_CRON, &admin);
    struct buffer pem = {0};
    assert_ok(role_file_encode(&cron, &pem, &err), &err);
    credentials_free(&cron);
    return pem;
}

static bool decode_key_der(struct span der, struct error *err)
{
    struct key_file file;
    bool ok = key_file_decode(der, &file, err);
    key_file_free(&file);
    return ok;
}

static bool decode_role_pem(struct span pem, struct error *err)
{
    struct credentials credentials;
    bool ok = role_file_decode(pem, &credentials, err);
    credentials_free(&credentials);
    return ok;
}

static bool decode_role_contents(struct span contents, struct error *err)
{
    struct buffer pem = {0};
    bool ok = pem_write(&pem, "", ROLE_FILE_LABEL, contents, err) &&
              decode_role_pem(buffer_span(&pem), err);
    buffer_free(&pem);
    return ok;
}

/* Damage is never mistaken for a newer format, and leaves nothing in the host's error queue. */
static void assert_all_damage_is_refused(decoder *decode, struct buffer *bytes)
{
    struct error err;
    for (size_t len = 1; len < bytes->len; len++) {
        assert_false(decode((struct span){bytes->data, len}, &err));
        assert_true(err.code == ERROR_MALFORMED || err.code == ERROR_ARGUMENT);
    }
    for (size_t bit = 0; bit < 8 * bytes->len; bit++) {
        flip_bit(bytes, bit);
        if (decode(buffer_span(bytes), &err))
            fail_msg("a flip of bit %zu in byte %zu was accepted", bit % 8, bit / 8);
        assert_true(err.code == ERROR_MALFORMED || err.code == ERROR_ARGUMENT);
        flip_bit(bytes, bit);
    }
    assert_int_equal(ERR_peek_error(), 0);
    assert_ok(decode(buffer_span(bytes), &err), &err);
}

/* Raises the format number of the envelope that ends the bytes, and renews its checksum. */
static void make_newer(struct buffer *bytes)
{
    struct error err;
    struct buffer envelope = {0};
    uint8_t *start = memmem(bytes->data, bytes->len, "HERMES", 6);
    assert_non_null(start);
    start[7] = 200;
    put_bytes(&envelope, start, (size_t)(bytes->data + bytes->len - start) - ID_LEN);
    assert_ok(envelope_end(&envelope, &err), &err);
    memcpy(start, envelope.data, envelope.len);
    buffer_free(&envelope);
}

TEST(a_role_file_keeps_its_credentials)
{
    struct identity admin = new_identity();
    for (enum role role = ROLE_ADMIN; role <= ROLE_CLIENT; role++) {
        struct error err;
        struct credentials written = credentials_of(role, &admin);
        struct credentials read;
        struct buffer pem = {0};
        assert_ok(role_file_encode(&written, &pem, &err), &err);
        assert_int_equal(role_file_decode(buffer_span(&pem), &read, &err), role != ROLE_CLIENT);
        if (role != ROLE_CLIENT) {
            assert_true(read.role == role && id_equal(&read.chain.cluster, &admin.pin));
            assert_memory_equal(&read.identity, &written.identity, sizeof(read.identity));
            assert_int_equal(roster_difference(&read.roster, &written.roster), 0);
        }
        credentials_free(&written);
        credentials_free(&read);
        buffer_free(&pem);
    }
}

TEST(a_key_file_has_the_rejection_secret_only_with_the_decrypt_right)
{
    for (unsigned rights = RIGHT_SIGN; rights <= (RIGHT_SIGN | RIGHT_DECRYPT); rights++) {
        struct error err;
        struct key_file written = key_file_of(rights);
        struct key_file read;
        struct buffer der = der_of(&written);
        assert_ok(key_file_decode(buffer_span(&der), &read, &err), &err);
        assert_true(read.type == KEY_FILE_RSA && read.rights == rights);
        assert_string_equal(read.key.name, "www");
        assert_string_equal(read.client_name, "web");
        assert_string_equal(read.known_addresses[3], written.known_addresses[3]);
        assert_true(id_equal(&read.credentials.identity.pin, &written.credentials.identity.pin));
        assert_int_equal(read.rejection_secret.bytes[0], rights == RIGHT_SIGN ? 0 : 7);
        key_file_free(&written);
        key_file_free(&read);
        buffer_free(&der);
    }
}

TEST(a_damaged_or_newer_role_file_is_refused)
{
    struct error err;
    struct buffer pem = new_role_file();
    struct buffer contents = {0};
    assert_true(pem_read(buffer_span(&pem), ROLE_FILE_LABEL, &contents));
    for (size_t len = 0; len < pem.len - strlen(" " ROLE_FILE_LABEL "-----\n"); len++)
        assert_false(decode_role_pem((struct span){pem.data, len}, &err));
    assert_refused(false, &err, ERROR_MALFORMED, "restore it");
    assert_all_damage_is_refused(decode_role_contents, &contents);
    make_newer(&contents);
    assert_refused(decode_role_contents(buffer_span(&contents), &err), &err, ERROR_VERSION,
                   "format 200");
    buffer_free(&pem);
    buffer_free(&contents);
}

TEST(a_damaged_or_newer_key_file_is_refused)
{
    struct error err;
    struct key_file file = key_file_of(RIGHT_SIGN);
    struct buffer der = der_of(&file);
    assert_all_damage_is_refused(decode_key_der, &der);
    make_newer(&der);
    assert_refused(decode_key_der(buffer_span(&der), &err), &err, ERROR_VERSION, "format 200");
    key_file_free(&file);
    buffer_free(&der);
}

TEST(a_key_file_cannot_mix_clusters_or_key_types)
{
    struct error err;
    struct key_file file = key_file_of(RIGHT_SIGN);
    struct identity stranger = new_identity();
    file.type = KEY_FILE_EC;
    struct buffer der = der_of(&file);
    assert_refused(decode_key_der(buffer_span(&der), &err), &err, ERROR_MALFORMED, "OID");
    buffer_free(&der);

    file.type = KEY_FILE_RSA;
    free(file.entry);
    file.entry = key_entry_sign(&file.key, &stranger, &err);
    der = der_of(&file);
    assert_refused(decode_key_der(buffer_span(&der), &err), &err, ERROR_DENIED, "admin");
    buffer_free(&der);
    key_file_free(&file);
}

TEST(a_file_of_the_wrong_kind_is_named)
{
    struct error err;
    struct key_file file = key_file_of(RIGHT_SIGN);
    struct buffer pem = {0};
    assert_ok(key_file_encode(&file, &pem, &err), &err);
    assert_refused(decode_role_pem(buffer_span(&pem), &err), &err, ERROR_ARGUMENT,
                   "a key file, not");
    assert_refused(decode_role_pem(NO_BYTES, &err), &err, ERROR_ARGUMENT, "not a Hermes role file");
    assert_refused(decode_key_der(NO_BYTES, &err), &err, ERROR_ARGUMENT, "not a Hermes key file");
    buffer_free(&pem);
    key_file_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_role_file_keeps_its_credentials),
        cmocka_unit_test(a_key_file_has_the_rejection_secret_only_with_the_decrypt_right),
        cmocka_unit_test(a_damaged_or_newer_role_file_is_refused),
        cmocka_unit_test(a_damaged_or_newer_key_file_is_refused),
        cmocka_unit_test(a_key_file_cannot_mix_clusters_or_key_types),
        cmocka_unit_test(a_file_of_the_wrong_kind_is_named),
    };
    return RUN_TESTS(tests);
}
