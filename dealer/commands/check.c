/* Tests the path that a server takes, so only this command uses OpenSSL's default context. */
#include "config/certificates.h"
#include "config/key_directory.h"
#include "crypto/context.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/cluster/rate_wait.h"
#include "dealer/commands/check_conf.h"
#include "dealer/commands/check_pkcs11.h"
#include "dealer/commands/commands.h"
#include "dealer/import/server_files.h"
#include "dealer/status/key_files.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>

static bool check_activation(const struct arguments *arguments, struct error *err)
{
    if (!check_openssl_conf(err)) {
        if (is_in_key_directory(arguments->operands[0]))
            error_append(err, "; or pass --pkcs11 if only PKCS#11 programs use this key");
        return false;
    }
    puts("ok    the Hermes provider is active");
    check_system_policy(arguments);
    return true;
}

static const char *advice_for(enum error_code code)
{
    switch (code) {
    case ERROR_UNREACHABLE:
    case ERROR_TIMEOUT:
        return "start hermes-auxd there, or check the network and firewall";
    case ERROR_WRONG_PEER:
        return "run that node with this cluster's identity file";
    case ERROR_DENIED:
    case ERROR_REVOKED:
        return "ask the admin for a new key file";
    case ERROR_WRONG_ANSWER:
        return "it may be broken into; rebuild it and run 'hermes-dealer node replace'";
    default:
        return "see 'hermes-dealer status' and that node's log";
    }
}

static bool check_nodes(struct key_file *file, const char *path, const struct roster *stored,
                        struct error *err)
{
    static struct node_check node_check;
    struct error overall;
    bool works = client_try(file, &node_check, &overall);
    unsigned first_fault = 0;
    FOR_EACH_NODE (i, node_check.roster.nodes) {
        const struct roster_node *node = &node_check.roster.node[i];
        const struct error *verdict = &node_check.verdict[i];
        bool well = verdict->code == ERROR_NONE;
        printf("%-5s node %s at %s%s%s\n", well ? "ok" : "FAIL", node->name, node->address,
               well ? " answers" : ": ", well ? "" : verdict->text);
        result_append("nodes",
                      json_pack("{ss ss sb so?}", "name", node->name, "address", node->address,
                                "ok", well, "error", well ? NULL : json_of_text(verdict->text)));
        if (!well && first_fault == 0)
            first_fault = i;
    }
    key_file_advise_update(path, stored, &node_check);
    if (first_fault == 0)
        return works || FAIL(err, overall.code, "%s; see 'hermes-dealer status'", overall.text);
    const struct roster_node *node = &node_check.roster.node[first_fault];
    const struct error *verdict = &node_check.verdict[first_fault];
    return FAIL(err, verdict->code, "node %s at %s: %s; %s (%s)", node->name, node->address,
                verdict->text, advice_for(verdict->code),
                works ? "the key still works" : "the key cannot be used");
}

static bool is_from_provider(unsigned long code)
{
    const char *library = ERR_lib_error_string(code);
    return library != NULL && strcmp(library, "hermes") == 0;
}

static const char *advice_for_provider(int reason)
{
    if (reason == ERROR_RATE)
        return "try again when the key file is less busy, or grant one with a higher --rate";
    return reason == ERROR_ARGUMENT
               ? "correct that setting, or remove it"
               : "check the provider's settings, and that hermes.so is of this version";
}

/* The provider's own error says the most, and OpenSSL's decoders pile theirs on top of it. */
static bool fail_with_openssl_reason(const char *what, struct error *err)
{
    const char *data = "";
    error_set(err, ERROR_INTERNAL, "%s", what);
    for (unsigned long code = 0; (code = ERR_get_error_all(NULL, NULL, NULL, &data, NULL)) != 0;) {
        const char *reason = ERR_reason_error_string(code);
        if (is_from_provider(code))
            return FAIL(err, ERROR_INTERNAL, "%s: %s; %s", what, data,
                        advice_for_provider(ERR_GET_REASON(code)));
        error_set(err, ERROR_INTERNAL, "%s: %s %s", what, reason != NULL ? reason : "", data);
    }
    error_append(err, "; check that hermes.so is of this version, and compare the configuration "
                      "with 'hermes-dealer openssl-conf'");
    return false;
}

static EVP_PKEY *load_through_provider(const char *path)
{
    BIO *file = BIO_new_file(path, "rb");
    EVP_PKEY *key = file != NULL ? PEM_read_bio_PrivateKey(file, NULL, NULL, "") : NULL;
    if (key == NULL && file != NULL && BIO_reset(file) == 0)
        key = d2i_PrivateKey_bio(file, NULL);
    BIO_free(file);
    return key;
}

static bool signs_and_verifies(EVP_PKEY *key, EVP_PKEY *public_key)
{
    static const uint8_t message[] = "hermes-dealer check";
    uint8_t signature[RSA_MAX_BYTES];
    size_t len = sizeof(signature);
    EVP_MD_CTX *signing = EVP_MD_CTX_new();
    EVP_MD_CTX *verifying = EVP_MD_CTX_new();
    bool ok = signing != NULL && verifying != NULL &&
              EVP_DigestSignInit_ex(signing, NULL, NULL, NULL, NULL, key, NULL) == 1 &&
              EVP_DigestSign(signing, signature, &len, message, sizeof(message)) == 1 &&
              EVP_DigestVerifyInit_ex(verifying, NULL, NULL, crypto_context(), NULL, public_key,
                                      NULL) == 1 &&
              EVP_DigestVerify(verifying, signature, len, message, sizeof(message)) == 1;
    EVP_MD_CTX_free(signing);
    EVP_MD_CTX_free(verifying);
    return ok;
}

static bool signs_within_rate(EVP_PKEY *key, EVP_PKEY *public_key)
{
    for (unsigned waits = 0;;) {
        ERR_clear_error();
        if (signs_and_verifies(key, public_key))
            return true;
        unsigned long code = ERR_peek_error();
        if (!is_from_provider(code) || ERR_GET_REASON(code) != ERROR_RATE || !rate_wait(&waits))
            return false;
    }
}

static bool check_provider(const char *path, bool may_sign, EVP_PKEY *public_key, struct error *err)
{
    ERR_clear_error();
    EVP_PKEY *key = load_through_provider(path);
    if (key == NULL && !key_file_check_layout(path, err))
        return false;
    bool ok = (key != NULL || fail_with_openssl_reason("OpenSSL cannot load the key file", err)) &&
              (!may_sign || signs_within_rate(key, public_key) ||
               fail_with_openssl_reason("signing through OpenSSL failed", err));
    EVP_PKEY_free(key);
    if (ok)
        puts(may_sign ? "ok    a signature made through OpenSSL verifies"
                      : "ok    OpenSSL loads the key file");
    return ok;
}

static bool check_certificate(const char *path, const EVP_PKEY *public_key, struct error *err)
{
    X509 *certificate = certificate_load(path, err);
    bool ok = certificate != NULL;
    if (ok && !certificate_is_for(certificate, public_key))
        ok = FAIL(err, ERROR_CONFLICT,
                  "certificate %s does not match the key; use the one issued for this key, first "
                  "in its chain",
                  path);
    if (ok)
        printf("ok    certificate %s matches the key\n", path);
    X509_free(certificate);
    return ok;
}

/* The roster from --node serves only the test of the nodes. The provider uses the key file's. */
static bool fetch_roster(struct key_file *file, const char *address, struct error *err)
{
    struct cluster cluster = {.credentials = file->credentials};
    bool ok = cluster_connect(&cluster, address, err);
    file->credentials = cluster.credentials;
    wipe(&cluster.credentials, sizeof(cluster.credentials));
    cluster_free(&cluster);
    return ok;
}

static bool is_set(const char *variable)
{
    const char *text = getenv(variable);
    return text != NULL && text[0] != '\0';
}

/* A key file may lie in the key directory for the provider alone, so unasked this only warns. */
static bool check_module(const struct arguments *arguments, bool is_asked, struct error *err)
{
    const char *path = arguments->operands[0];
    struct error warning;
    if (is_asked)
        return check_pkcs11(arguments, path, err);
    if (is_in_key_directory(path) && !check_pkcs11(arguments, path, &warning))
        result_warn(&warning);
    return true;
}

static void note_restart(void)
{
    if (getenv("OPENSSL_CONF") == NULL)
        puts("note  if the server ran before Hermes was activated, restart it once");
    else
        puts("note  the server must get this OPENSSL_CONF too: restart it once, since a reload is "
             "not\n"
             "      always enough; Postfix and Dovecot take it only from their own configuration");
}

int command_check(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->operands[0];
    const char *certificate = arguments->value[FLAG_CERT];
    const char *node = arguments->value[FLAG_NODE];
    /* Without a flag, the program's environment says which front ends it uses. */
    bool is_flagged =
        arguments->value[FLAG_PKCS11] != NULL || arguments->value[FLAG_MODULE] != NULL;
    bool asks_module = is_flagged || is_set(KEY_DIRECTORY_VARIABLE);
    bool asks_provider = !is_flagged && (!asks_module || is_set("OPENSSL_CONF"));
    struct key_file file = {0};
    if (!key_file_load(path, &file, err))
        return EXIT_FAILURE;
    printf("ok    %s is a key file for key %s, client %s\n", path, file.key.name, file.client_name);
    result_text("key", file.key.name);
    result_text("client", file.client_name);

    const struct roster stored = file.credentials.roster;
    bool may_sign = (file.rights & RIGHT_SIGN) != 0;
    EVP_PKEY *public_key = key_entry_to_openssl(&file.key);
    bool ok = (public_key != NULL || FAIL_OPENSSL(err, "read the public key")) &&
              (!asks_provider || check_activation(arguments, err)) &&
              (node == NULL || fetch_roster(&file, node, err)) &&
              check_nodes(&file, path, &stored, err) &&
              (!asks_provider || check_provider(path, may_sign, public_key, err)) &&
              check_module(arguments, asks_module, err) &&
              (certificate == NULL || check_certificate(certificate, public_key, err));
    if (ok && asks_provider)
        note_restart();
    EVP_PKEY_free(public_key);
    key_file_free(&file);
    return exit_status(ok);
}
