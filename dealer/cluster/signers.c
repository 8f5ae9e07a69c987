#include "dealer/cluster/signers.h"

#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"

#include <inttypes.h>
#include <stdio.h>

static bool check_fellow(const struct signers *signers, const struct credentials *earlier,
                         const struct credentials *own, const char *path, struct error *err)
{
    const char *first = signers->files[0].path;
    if (earlier->role != ROLE_ADMIN || own->role != ROLE_ADMIN)
        return FAIL(err, ERROR_ARGUMENT, "%s is no admin's file; give only one --identity with it",
                    own->role != ROLE_ADMIN ? path : first);
    if (!id_equal(&earlier->chain.cluster, &own->chain.cluster))
        return FAIL(err, ERROR_ARGUMENT, "%s and %s are of different clusters; leave one out",
                    first, path);
    for (size_t i = 0; i < signers->count; i++) {
        if (id_equal(&signers->files[i].identity.pin, &own->identity.pin))
            return FAIL(err, ERROR_ARGUMENT,
                        "%s and %s are the same admin, who counts once; give another admin's file",
                        signers->files[i].path, path);
    }
    const struct chain *a = &earlier->chain;
    const struct chain *b = &own->chain;
    return (!chain_contradicts(a, chain_version(b), chain_hash(b)) &&
            !chain_contradicts(b, chain_version(a), chain_hash(a))) ||
           FAIL(err, ERROR_CONFLICT,
                "%s has other policies than the files before it, so one side is forged; compare "
                "their hashes from 'hermes-dealer policy show'",
                path);
}

static bool is_ahead(const struct credentials *own, const struct credentials *other)
{
    uint64_t version = chain_version(&own->chain);
    if (version != chain_version(&other->chain))
        return version > chain_version(&other->chain);
    return entry_beats(own->roster_entry, other->roster_entry);
}

static bool load_one(struct signers *signers, const char *path, struct passins *passins,
                     struct credentials *newest, struct error *err)
{
    if (signers->count == COUNT_OF(signers->files))
        return FAIL(err, ERROR_ARGUMENT, "--identity is given too often; give at most %zu",
                    COUNT_OF(signers->files));
    struct signer_file *file = &signers->files[signers->count];
    struct credentials own = {0};
    bool ok = identity_file_load(path, passins, &own, &file->encryption, err) &&
              (signers->count == 0 || check_fellow(signers, newest, &own, path, err));
    if (ok) {
        file->path = path;
        file->identity = own.identity;
        file->version = chain_version(&own.chain);
        if (signers->count++ == 0 || is_ahead(&own, newest)) {
            credentials_free(newest);
            *newest = own;
            wipe(&own, sizeof(own));
        }
    }
    credentials_free(&own);
    return ok;
}

bool signers_load(struct signers *signers, struct passins *passins, struct credentials *newest,
                  struct error *err)
{
    const char *path = NULL;
    for (size_t i = 0; (path = flag_value_at(passins->arguments, FLAG_IDENTITY, i)) != NULL; i++) {
        if (!load_one(signers, path, passins, newest, err))
            return false;
    }
    return true;
}

admin_set signers_among(const struct signers *signers, const struct policy_terms *terms)
{
    admin_set admins = 0;
    for (size_t i = 0; i < signers->count; i++) {
        const struct policy_admin *admin =
            policy_find_admin(terms, &signers->files[i].identity.pin);
        admins |= admin != NULL ? 1U << (admin - terms->admins) : 0;
    }
    return admins;
}

unsigned signers_admin_count(const struct signers *signers, const struct chain *chain)
{
    unsigned count = 0;
    for (size_t i = 0; i < signers->count; i++)
        count += chain_admin_name(chain, &signers->files[i].identity.pin) != NULL;
    return count;
}

bool signers_check_fresh(const struct signers *signers, const struct chain *chain,
                         struct error *err)
{
    for (size_t i = 0; i < signers->count; i++) {
        const struct signer_file *file = &signers->files[i];
        const struct id *pin = &file->identity.pin;
        if (file->version != chain_version(chain) &&
            (chain_admin_name(chain, pin) != NULL || chain_issuer(chain, pin) != NULL))
            return FAIL(err, ERROR_CONFLICT,
                        "%s holds policy %" PRIu64 ", and the cluster has policy %" PRIu64
                        "; run 'hermes-dealer update %s --out %s --force', and compare the hash "
                        "that it prints with an admin's",
                        file->path, file->version, chain_version(chain), file->path, file->path);
    }
    return true;
}

static bool store_one(struct signer_file *file, const struct credentials *newest, struct error *err)
{
    struct buffer pem = {0};
    struct credentials view = *newest;
    view.identity = file->identity;
    bool ok =
        identity_file_encode(&view, &file->encryption, &pem, err) &&
        output_rewrite(file->path, identity_file_label(&file->encryption), buffer_span(&pem), err);
    wipe(&view, sizeof(view));
    buffer_free(&pem);
    if (!ok)
        return false;
    file->version = chain_version(&newest->chain);
    printf("Stored policy %" PRIu64 " in %s.\n", file->version, file->path);
    result_changed(true);
    return true;
}

bool signers_store_policy(struct signers *signers, const struct credentials *newest,
                          struct error *err)
{
    bool ok = true;
    for (size_t i = 0; i < signers->count; i++) {
        if (signers->files[i].version < chain_version(&newest->chain))
            ok = store_one(&signers->files[i], newest, err) && ok;
    }
    return ok;
}

void print_policy_hash(const struct chain *chain)
{
    char hash[ID_HEX_SIZE];
    id_to_hex(chain_hash(chain), hash);
    printf("Policy %" PRIu64 " has the hash %s.\n", chain_version(chain), hash);
}
