#include "config/file.h"
#include "config/pem.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/commands/commands.h"

#include <stdio.h>

struct update {
    const struct arguments *arguments;
    struct key_file file; /* of a role file, only the credentials */
    struct cluster cluster;
};

static bool load(const char *path, struct key_file *file, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(path, &text, err);
    bool is_key_file = pem_has_label(buffer_span(&text), "PRIVATE KEY") ||
                       key_file_type_of(buffer_span(&text)) != KEY_FILE_FOREIGN;
    buffer_free(&text);
    if (ok && !is_key_file && file_is_exposed(path))
        output_note("warning: " FILE_EXPOSED_WARNING, path);
    return ok && (is_key_file ? key_file_load(path, file, err)
                              : role_file_load(path, &file->credentials, err));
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
    const struct credentials *own = &update->file.credentials;
    cluster->credentials = *own;
    cluster->credentials.roster_entry = entry_parse(own->roster_entry->encoded, err);
    if (cluster->credentials.roster_entry == NULL ||
        !cluster_connect(cluster, update->arguments->value[FLAG_NODE], err) ||
        !cluster_require_any(cluster, err))
        return false;
    return is_in_roster(&cluster->credentials) ||
           FAIL(err, ERROR_DENIED, "%s was removed or replaced; use the file that took its place",
                update->arguments->operands[0]);
}

static bool prepare_key_file(struct update *update, struct error *err)
{
    struct key_file *file = &update->file;
    struct credentials *own = &file->credentials;
    const struct credentials *newest = &update->cluster.credentials;
    FOR_EACH_NODE (i, roster_difference(&own->roster, &newest->roster))
        file->known_addresses[i][0] = '\0';
    return roster_upgrade(&own->roster, &own->roster_entry, newest->roster_entry->encoded,
                          &own->chain, NULL, err) &&
           client_prepare_file(file, update->arguments, err);
}

static bool write_copy(struct update *update, struct error *err)
{
    const struct arguments *arguments = update->arguments;
    bool prepared =
        update->file.credentials.role == ROLE_CLIENT
            ? prepare_key_file(update, err)
            : output_prepare_role(arguments->value[FLAG_OUT], &update->cluster.credentials,
                                  has_flag(arguments, FLAG_FORCE), err);
    return prepared && output_publish(err);
}

int command_update(const struct arguments *arguments, struct error *err)
{
    struct update update = {.arguments = arguments};
    bool ok = load(arguments->operands[0], &update.file, err) && check_out(arguments, err) &&
              fetch_roster(&update, err) && write_copy(&update, err);
    if (ok) {
        const struct roster *roster = cluster_roster(&update.cluster);
        printf("Wrote %s with nodes %s: the newest roster known to %s.\n",
               arguments->value[FLAG_OUT], NAMES_IN(roster, roster->nodes),
               NAMES_IN(roster, cluster_up(&update.cluster)));
    }
    key_file_free(&update.file);
    cluster_free(&update.cluster);
    return exit_status(ok);
}
