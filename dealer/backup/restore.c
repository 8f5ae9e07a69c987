#include "base/secret/heap.h"
#include "config/file.h"
#include "config/loose_pem.h"
#include "crypto/context.h"
#include "dealer/backup/restoration.h"
#include "dealer/cli/confirm.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/keys.h"

#include <inttypes.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <string.h>

static bool check_flags(const struct arguments *arguments, struct error *err)
{
    bool exports = has_flag(arguments, FLAG_EXPORT);
    if (exports + has_flag(arguments, FLAG_CHECK) + has_flag(arguments, FLAG_THRESHOLD) > 1)
        return FAIL(err, ERROR_ARGUMENT,
                    "--check, --export and --threshold exclude each other; give only one");
    if (output_is_same_file(arguments->operands[0], arguments->value[FLAG_EXPORT]))
        return FAIL(
            err, ERROR_ARGUMENT,
            "--export would overwrite the backup, which is never done; choose another name");
    return !exports || has_flag(arguments, FLAG_ENSURE) ||
           output_check_flag(arguments, FLAG_EXPORT, err);
}

static bool parse_backup(struct restoration *restoration, struct error *err)
{
    struct buffer inner = {0};
    if (loose_pem_unwrap(buffer_span(&restoration->file), &inner)) {
        buffer_free(&restoration->file);
        restoration->file = inner;
    }
    if (backup_parse(&restoration->backup, buffer_span(&restoration->file),
                     &restoration->cluster.credentials.chain.cluster, err))
        return true;
    if (strstr(err->text, "checksum") != NULL)
        error_append(err, " (a backup is binary, and does not survive being copied as text)");
    return false;
}

/* It is all public or encrypted, and far larger than secret memory. */
static bool read_backup(struct restoration *restoration, struct error *err)
{
    const char *path = restoration->arguments->operands[0];
    struct heap *secret = heap_enter(ORDINARY_HEAP);
    bool ok = file_read_up_to(path, BACKUP_MAX, "backup", &restoration->file, err) &&
              (parse_backup(restoration, err) || FAIL_IN(err, "%s", path));
    (void)heap_enter(secret);
    if (!ok && strstr(err->text, "; ") == NULL)
        error_append(err, "; use another copy, or another backup");
    return ok;
}

static bool gather_openers(struct restoration *restoration, struct error *err)
{
    const struct signers *signers = &restoration->cluster.signers;
    for (size_t i = 0; i < signers->count; i++) {
        if (!recover_add_opener(&restoration->openers, &restoration->backup,
                                &signers->files[i].identity, err))
            return false;
    }
    return recover_check_quorum(&restoration->openers, &restoration->backup, err);
}

static bool choose_key(struct restoration *restoration, const struct survey_item *item,
                       struct error *err)
{
    struct chosen_key *key = table_find_or_add(&restoration->keys, &item->subject, sizeof(*key));
    if (key == NULL)
        return FAIL_MEMORY(err);
    key->item = item;
    key->shares = table_find(&restoration->backup.keys, &item->subject);
    return true;
}

static bool choose_keys(struct restoration *restoration, struct error *err)
{
    const struct arguments *arguments = restoration->arguments;
    const struct survey_item *item = NULL;
    bool ok = true;
    for (size_t i = 1; ok && i < arguments->operand_count; i++) {
        item = survey_key_by_name(&restoration->backup.config, arguments->operands[i]);
        ok = item != NULL
                 ? choose_key(restoration, item, err)
                 : FAIL(err, ERROR_ARGUMENT,
                        "the backup has no key named %s; --check without names lists its keys",
                        arguments->operands[i]);
    }
    for (size_t at = 0; ok && arguments->operand_count == 1 &&
                        (item = survey_next(&restoration->backup.config, ENTRY_KEY, &at)) != NULL;)
        ok = choose_key(restoration, item, err);
    return ok && (!has_flag(arguments, FLAG_EXPORT) || restoration->keys.count == 1 ||
                  FAIL(err, ERROR_ARGUMENT, "--export writes one key; name it after the backup"));
}

static bool check_key(const struct restoration *restoration, struct chosen_key *key,
                      struct error *err)
{
    const struct backup *backup = &restoration->backup;
    if (!recover_check_shares(&restoration->openers, backup, key->shares, &key->good, err))
        return false;
    if (!has_flag(restoration->arguments, FLAG_CHECK))
        return true;
    EVP_PKEY *secret = recover_key(&restoration->openers, backup, key->shares, key->good, err);
    const struct epoch *epoch = &key->shares->record->epoch;
    if (secret == NULL)
        return false;
    EVP_PKEY_free(secret);
    printf("Key %s (%s, epoch %" PRIu64 ") is good.\n", key->item->key.name, epoch->scheme->name,
           epoch->number);
    result_append("keys", json_string(key->item->key.name));
    return true;
}

/* Goes on after a bad key, so that one run names them all. The last one is left in `err`. */
static bool check_keys(const struct restoration *restoration, struct error *err)
{
    node_set liars = 0;
    bool ok = true;
    for (size_t i = 0; i < restoration->keys.count; i++) {
        struct chosen_key *key = restoration->keys.rows[i];
        struct error why;
        if (check_key(restoration, key, &why)) {
            liars |= key->shares->holders & ~key->good;
            continue;
        }
        if (!ok)
            output_note("%s", err->text);
        result_append("failed", json_string(key->item->key.name));
        *err = why;
        ok = false;
    }
    if (liars != 0)
        output_note("warning: nodes %s gave this backup wrong shares; replace them",
                    NAMES_IN(&restoration->backup.roster, liars));
    return ok;
}

static bool write_key(const struct restoration *restoration, const struct chosen_key *key,
                      struct error *err)
{
    const struct arguments *arguments = restoration->arguments;
    const char *path = arguments->value[FLAG_EXPORT];
    EVP_PKEY *secret =
        recover_key(&restoration->openers, &restoration->backup, key->shares, key->good, err);
    if (secret == NULL)
        return false;
    char *pem = NULL;
    BIO *memory = BIO_new(BIO_s_secmem());
    bool ok = (memory != NULL && PEM_write_bio_PrivateKey_ex(memory, secret, NULL, NULL, 0, NULL,
                                                             NULL, crypto_context(), NULL)) ||
              FAIL_OPENSSL(err, "encode the key");
    size_t len = ok ? (size_t)BIO_get_mem_data(memory, &pem) : 0;
    ok = ok &&
         output_prepare(path, (struct span){(const uint8_t *)pem, len},
                        has_flag(arguments, FLAG_FORCE), err) &&
         output_publish(err);
    BIO_free(memory);
    EVP_PKEY_free(secret);
    if (ok)
        printf("Wrote %s: the whole private key %s, unencrypted. Keep it offline.\n", path,
               key->item->key.name);
    return ok;
}

static bool export_key(const struct restoration *restoration, struct error *err)
{
    const struct arguments *arguments = restoration->arguments;
    const struct chosen_key *key = restoration->keys.rows[0];
    const char *path = arguments->value[FLAG_EXPORT];
    if (!recover_is_whole(key->shares))
        return FAIL(err, ERROR_UNSUPPORTED,
                    "key %s is an Ed25519 key, whose shares cannot give back its seed; use its "
                    "original, or restore it to the nodes without --export",
                    key->item->key.name);
    if (ensure_private_key(arguments, path, &key->item->key))
        result_unchanged("%s holds key %s", path, key->item->key.name);
    else if (!output_check_flag(arguments, FLAG_EXPORT, err) || !write_key(restoration, key, err))
        return false;
    result_append("keys", json_string(key->item->key.name));
    result_text("file", path);
    return true;
}

static bool act(struct restoration *restoration, struct error *err)
{
    const struct arguments *arguments = restoration->arguments;
    if (has_flag(arguments, FLAG_CHECK)) {
        result_changed(false);
        return true;
    }
    if (has_flag(arguments, FLAG_EXPORT))
        return export_key(restoration, err);
    return revival_plan(restoration, err) &&
           (restoration->is_needless ||
            (confirm(arguments, "Restore this?", err) && revival_run(restoration, err)));
}

int command_restore(const struct arguments *arguments, struct error *err)
{
    struct restoration restoration = {.arguments = arguments};
    result_set("keys", json_array());
    bool ok = check_flags(arguments, err) &&
              cluster_load(&restoration.cluster, arguments, NEEDS_ADMIN, err) &&
              read_backup(&restoration, err) && gather_openers(&restoration, err) &&
              choose_keys(&restoration, err) && check_keys(&restoration, err) &&
              act(&restoration, err);
    wipe(&restoration.openers, sizeof(restoration.openers));
    cluster_free(&restoration.cluster);
    for (size_t i = 0; i < restoration.keys.count; i++)
        free(restoration.keys.rows[i]);
    table_free(&restoration.keys);
    table_free(&restoration.clients);
    backup_free(&restoration.backup);
    buffer_free(&restoration.file);
    return exit_status(ok);
}
