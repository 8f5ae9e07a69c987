#include "config/file.h"
#include "config/pem.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/commands/commands.h"

#include <stdio.h>

struct update {
    const struct arguments *arguments;
    struct key_file file; /* of a role file, only the credentials */
    struct encryption encryption;
    const char *label; /* of a role file's block */
    struct cluster cluster;
};

static bool load(struct update *update, struct error *err)
{
    const char *path = update->arguments->operands[0];
    struct passins passins = {.arguments = update->arguments};
    struct buffer text = {0};
    bool ok = file_read(path, &text, err);
    bool is_key_file = pem_has_label(buffer_span(&text), "PRIVATE KEY") ||
                       key_file_type_of(buffer_span(&text)) != KEY_FILE_FOREIGN;
    ok = ok &&
         (is_key_file ? key_file_load(path, &update->file, err)
                      : identity_file_decode(path, buffer_span(&text), &passins,
                                             &update->file.credentials, &update->encryption, err));
    buffer_free(&text);
    update->label = identity_file_label(&update->encryption);
    return ok;
}

static bool take_passout(struct update *update, struct error *err)
{
    enum role role = update->file.credentials.role;
    if (has_flag(update->arguments, FLAG_PASSOUT) && (role == ROLE_NODE || role == ROLE_CLIENT))
        return FAIL(err, ERROR_ARGUMENT,
                    "a node or a server could not open an encrypted file; leave out --passout");
    return encryption_from_passout(&update->encryption, update->arguments, err);
}

/* The copy is the same identity, so with --force it may overwrite the original. */
static bool check_out(const struct arguments *arguments, struct error *err)
{
    const char *out = arguments->value[FLAG_OUT];
    return output_is_same_file(out, arguments->operands[0])
               ? new_file_check(out, has_flag(arguments, FLAG_FORCE), err)
               : output_check(arguments, NULL, err);
}

static bool is_in_roster(const struct credentials *own)
{
    if (own->role == ROLE_NODE)
        return roster_find_pin(&own->roster, &own->identity.pin) != 0;
    return own->role != ROLE_CRON || id_equal(&own->roster.cron, &own->identity.pin);
}

static bool fetch_roster(struct update *update, struct error *err)
{
    struct cluster *cluster = &update->cluster;
    if (!credentials_copy(&cluster->credentials, &update->file.credentials, err) ||
        !cluster_connect(cluster, update->arguments->value[FLAG_NODE], err))
        return false;
    if (!cluster_require_any(cluster, err)) {
        bool may_be_proposed = credentials_format(&cluster->credentials) > 1;
        if (may_be_proposed && cluster_denying(cluster, ALL_NODES) != 0)
            error_prefix(err, "%s is retired, or its proposal is not approved yet",
                         update->arguments->operands[0]);
        return false;
    }
    return is_in_roster(&cluster->credentials) ||
           FAIL(err, ERROR_DENIED, "%s was removed or replaced; use the file that took its place",
                update->arguments->operands[0]);
}

static bool prepare_key_file(struct update *update, bool in_place, struct error *err)
{
    struct key_file *file = &update->file;
    const struct credentials *newest = &update->cluster.credentials;
    FOR_EACH_NODE (i, roster_difference(&file->credentials.roster, &newest->roster))
        file->known_addresses[i][0] = '\0';
    credentials_free(&file->credentials);
    return credentials_copy(&file->credentials, newest, err) &&
           client_prepare_file(file, update->arguments, in_place, err);
}

static bool prepare_role_file(struct update *update, bool in_place, struct error *err)
{
    const struct credentials *newest = &update->cluster.credentials;
    if (!in_place)
        return identity_file_prepare(newest, &update->encryption, update->arguments, err);
    struct buffer pem = {0};
    bool ok = identity_file_encode(newest, &update->encryption, &pem, err) &&
              output_prepare_in_place(update->arguments->value[FLAG_OUT], update->label,
                                      buffer_span(&pem), err);
    buffer_free(&pem);
    return ok;
}

static bool write_copy(struct update *update, struct error *err)
{
    const struct arguments *arguments = update->arguments;
    bool in_place = output_is_same_file(arguments->value[FLAG_OUT], arguments->operands[0]);
    bool prepared = update->file.credentials.role == ROLE_CLIENT
                        ? prepare_key_file(update, in_place, err)
                        : prepare_role_file(update, in_place, err);
    return prepared && output_publish(err);
}

int command_update(const struct arguments *arguments, struct error *err)
{
    struct update update = {.arguments = arguments};
    bool ok = load(&update, err) && check_out(arguments, err) && take_passout(&update, err) &&
              fetch_roster(&update, err) && write_copy(&update, err);
    if (ok) {
        const struct roster *roster = cluster_roster(&update.cluster);
        printf("Wrote %s with nodes %s: the newest roster known to %s.\n",
               arguments->value[FLAG_OUT], NAMES_IN(roster, roster->nodes),
               NAMES_IN(roster, cluster_up(&update.cluster)));
        if (update.cluster.credentials.chain.newest != NULL)
            print_policy_hash(&update.cluster.credentials.chain);
    }
    wipe(&update.encryption, sizeof(update.encryption));
    key_file_free(&update.file);
    cluster_free(&update.cluster);
    return exit_status(ok);
}
