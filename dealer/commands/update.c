#include "config/file.h"
#include "config/loose_pem.h"
#include "config/pem.h"
#include "dealer/cli/armour.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/new_key_file.h"
#include "dealer/cluster/stored_rosters.h"
#include "dealer/commands/commands.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The command as a whole. */
struct updates {
    const struct arguments *arguments;
    struct passins passins;
    bool is_in_place;
    bool has_changed;
    size_t tried;
    size_t failed;
    struct error fault; /* the latest */
};

/* One key file or role file, of which a file may hold several. */
struct update {
    struct updates *all;
    const char *path;
    const char *out;
    struct span block;    /* its contents before */
    struct buffer text;   /* the same as a file of its own */
    struct buffer target; /* what is in its place at `out`, if that may be left alone */
    struct key_file file; /* of a role file, only the credentials */
    struct encryption encryption;
    struct cluster cluster;
    bool is_changed;
};

static bool load(struct update *update, const char *label, struct error *err)
{
    if (!pem_write(&update->text, "", label, update->block, err))
        return false;
    if (strcmp(label, KEY_FILE_LABEL) == 0)
        return key_file_decode(update->block, &update->file, err) ||
               FAIL_IN(err, "%s", update->path);
    return identity_file_decode(update->path, buffer_span(&update->text), &update->all->passins,
                                &update->file.credentials, &update->encryption, err);
}

static bool check_rewrite(const struct update *update, struct error *err)
{
    const struct arguments *arguments = update->all->arguments;
    return has_flag(arguments, FLAG_IN_PLACE) || has_flag(arguments, FLAG_FORCE) ||
           FAIL(err, ERROR_FILE, "%s already exists; pass --force to rewrite it, or use --in-place",
                update->out);
}

/* A copy with --out is written even if it is the same, unless a flag asks what has changed. */
static bool find_target(struct update *update, struct error *err)
{
    const struct arguments *arguments = update->all->arguments;
    struct stat status;
    if (update->all->is_in_place) {
        if (has_flag(arguments, FLAG_IN_PLACE) || has_flag(arguments, FLAG_ENSURE) ||
            has_flag(arguments, FLAG_JSON))
            put_span(&update->target, buffer_span(&update->text));
        return has_flag(arguments, FLAG_ENSURE) || check_rewrite(update, err);
    }
    if (has_flag(arguments, FLAG_ENSURE) && stat(update->out, &status) == 0 &&
        S_ISREG(status.st_mode))
        return file_read(update->out, &update->target, err);
    return output_check(arguments, NULL, err);
}

static bool take_passout(struct update *update, struct error *err)
{
    const struct arguments *arguments = update->all->arguments;
    enum role role = update->file.credentials.role;
    if (has_flag(arguments, FLAG_PASSOUT) && (role == ROLE_NODE || role == ROLE_CLIENT))
        return FAIL(err, ERROR_ARGUMENT,
                    "a node or a server could not open an encrypted file; leave out --passout");
    struct span like = has_flag(arguments, FLAG_ENSURE) ? buffer_span(&update->target) : NO_BYTES;
    return encryption_like(like, &update->encryption, arguments, err);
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
        !cluster_connect(cluster, update->all->arguments->value[FLAG_NODE], err))
        return false;
    if (!cluster_require_any(cluster, err)) {
        bool may_be_proposed = credentials_format(&cluster->credentials) > 1;
        if (may_be_proposed && cluster_denying(cluster, ALL_NODES) != 0)
            error_prefix(err, "%s is retired, or its proposal is not approved yet", update->path);
        return false;
    }
    return is_in_roster(&cluster->credentials) ||
           FAIL(err, ERROR_DENIED, "%s was removed or replaced; use the file that took its place",
                update->path);
}

static bool encode_key_file(struct update *update, struct buffer *pem, struct error *err)
{
    struct key_file *file = &update->file;
    const struct credentials *newest = &update->cluster.credentials;
    FOR_EACH_NODE (i, roster_difference(&file->credentials.roster, &newest->roster))
        file->known_addresses[i][0] = '\0';
    credentials_free(&file->credentials);
    if (!credentials_copy(&file->credentials, newest, err) || !client_file_encode(file, pem, err))
        return false;
    struct buffer before = {0};
    struct buffer after = {0};
    armour_contents(buffer_span(pem), &after);
    update->is_changed = !pem_read(buffer_span(&update->target), KEY_FILE_LABEL, &before) ||
                         !span_equal_var(buffer_span(&before), buffer_span(&after));
    buffer_free(&before);
    buffer_free(&after);
    return true;
}

static bool encode_role_file(struct update *update, struct buffer *pem, struct error *err)
{
    const struct credentials *newest = &update->cluster.credentials;
    update->is_changed =
        !identity_file_holds(buffer_span(&update->target), newest, &update->encryption);
    return identity_file_encode(newest, &update->encryption, pem, err);
}

static bool store(const struct update *update, struct span pem, struct error *err)
{
    const struct arguments *arguments = update->all->arguments;
    if (update->all->is_in_place)
        return check_rewrite(update, err) &&
               output_rewrite_block(update->out, update->block, pem, err);
    return output_check(arguments, NULL, err) &&
           output_prepare(update->out, pem, has_flag(arguments, FLAG_FORCE), err) &&
           output_publish(err);
}

static bool write_if_changed(struct update *update, struct error *err)
{
    struct buffer pem = {0};
    bool is_key_file = update->file.credentials.role == ROLE_CLIENT;
    bool ok = (is_key_file ? encode_key_file : encode_role_file)(update, &pem, err) &&
              (!update->is_changed || store(update, buffer_span(&pem), err));
    if (ok && is_key_file && update->is_changed)
        client_file_warn(&update->file, update->out);
    buffer_free(&pem);
    return ok;
}

static void report(const struct update *update)
{
    const struct roster *roster = cluster_roster(&update->cluster);
    printf(update->is_changed ? "Wrote %s with nodes %s: the newest roster known to %s.\n"
                              : "Left %s as it is, with nodes %s: the newest roster known to %s.\n",
           update->out, NAMES_IN(roster, roster->nodes),
           NAMES_IN(roster, cluster_up(&update->cluster)));
    if (update->cluster.credentials.chain.newest != NULL)
        print_policy_hash(&update->cluster.credentials.chain);
    result_append("files",
                  json_pack("{so sb so}", "file", json_of_text(update->out), "changed",
                            update->is_changed, "nodes", json_of_nodes(roster, roster->nodes)));
    update->all->has_changed |= update->is_changed;
}

/* The fault of a lone file is the command's own, so each is printed only once another turns up. */
static void count(struct updates *all, const char *path, const struct error *fault)
{
    if (all->tried++ == 1 && all->failed == 1)
        output_note("%s", all->fault.text);
    if (fault == NULL)
        return;
    all->failed++;
    all->fault = *fault;
    result_append("files", json_pack("{so sb so}", "file", json_of_text(path), "changed", false,
                                     "error", json_of_text(fault->text)));
    if (all->is_in_place && strstr(fault->text, path) == NULL)
        error_prefix(&all->fault, "%s", path);
    if (all->tried > 1)
        output_note("%s", all->fault.text);
}

static void update_block(struct updates *all, const char *path, const char *label,
                         struct span block)
{
    const char *out = all->arguments->value[FLAG_OUT];
    struct update update = {
        .all = all, .path = path, .out = out != NULL ? out : path, .block = block};
    struct error err = {0};
    bool ok =
        (block.len > 0 || FAIL(&err, ERROR_MALFORMED,
                               "%s is damaged or cut short; restore it from a good copy", path)) &&
        load(&update, label, &err) && find_target(&update, &err) && take_passout(&update, &err) &&
        fetch_roster(&update, &err) && write_if_changed(&update, &err);
    count(all, path, ok ? NULL : &err);
    if (ok) {
        stored_rosters_note_update(&update.cluster);
        report(&update);
    }
    wipe(&update.encryption, sizeof(update.encryption));
    buffer_free(&update.text);
    buffer_free(&update.target);
    key_file_free(&update.file);
    cluster_free(&update.cluster);
}

/* A private key that does not decode may be Hermes's, and so must not be passed over in silence. */
static bool is_of_hermes(const struct pem_block *block)
{
    if (strcmp(block->label, KEY_FILE_LABEL) == 0)
        return block->der.len == 0 ||
               key_file_type_of(buffer_span(&block->der)) != KEY_FILE_FOREIGN;
    return strcmp(block->label, ROLE_FILE_LABEL) == 0 ||
           strcmp(block->label, ENCRYPTED_ROLE_LABEL) == 0;
}

/* A block that the file holds twice was rewritten in both places the first time. */
static bool is_first_sight(struct buffer *seen, struct span block)
{
    if (block.len > 0 && seen->len > 0 &&
        memmem(seen->data, seen->len, block.data, block.len) != NULL)
        return false;
    put_span(seen, block);
    return true;
}

static void update_blocks(struct updates *all, const char *path, struct loose_pem *reader)
{
    struct buffer seen = {0};
    bool drops_others = false;
    bool takes_all = all->is_in_place && !has_flag(all->arguments, FLAG_PASSOUT);
    if (key_file_type_of(reader->der) != KEY_FILE_FOREIGN)
        update_block(all, path, KEY_FILE_LABEL, reader->der);
    while (loose_pem_next(reader)) {
        struct span block = buffer_span(&reader->block.der);
        drops_others |= !all->is_in_place && !is_of_hermes(&reader->block);
        if (!is_of_hermes(&reader->block) || !is_first_sight(&seen, block))
            continue;
        if (takes_all || all->tried == 0)
            update_block(all, path, reader->block.label, block);
        else
            output_note("warning: only the first key file or role file in %s is updated; "
                        "--in-place without --passout takes them all",
                        path);
    }
    if (drops_others && all->has_changed)
        output_note("warning: the copy lacks the other blocks of %s, such as certificates; "
                    "--in-place keeps them",
                    path);
    buffer_free(&seen);
}

static void update_file(struct updates *all, const char *path)
{
    struct buffer text = {0};
    struct loose_pem reader = {0};
    struct error err = {0};
    size_t tried = all->tried;
    if (file_read(path, &text, &err) &&
        (loose_pem_open(&reader, buffer_span(&text)) || FAIL_MEMORY(&err))) {
        update_blocks(all, path, &reader);
        error_set(&err, ERROR_ARGUMENT,
                  "%s: this is not a Hermes key file, and not a Hermes role file; use one that "
                  "hermes-dealer wrote",
                  path);
    }
    if (all->tried == tried)
        count(all, path, &err);
    loose_pem_close(&reader);
    buffer_free(&text);
}

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    bool has_out = has_flag(arguments, FLAG_OUT);
    if (has_out == has_flag(arguments, FLAG_IN_PLACE))
        return FAIL(err, ERROR_ARGUMENT, "update needs --out or --in-place%s",
                    has_out ? ", and not both" : "");
    return arguments->operand_count == 1 || (!has_out && !has_flag(arguments, FLAG_PASSOUT)) ||
           FAIL(err, ERROR_ARGUMENT, "unexpected argument '%.80s': --%s is for one file",
                arguments->operands[1], has_out ? "out" : "passout");
}

int command_update(const struct arguments *arguments, struct error *err)
{
    if (!check_usage(arguments, err))
        return EX_USAGE;
    struct updates all = {
        .arguments = arguments,
        .passins.arguments = arguments,
        .is_in_place = has_flag(arguments, FLAG_IN_PLACE) ||
                       output_is_same_file(arguments->operands[0], arguments->value[FLAG_OUT]),
    };
    for (size_t i = 0; i < arguments->operand_count; i++)
        update_file(&all, arguments->operands[i]);
    result_changed(all.has_changed);
    if (all.failed > 0 && all.tried == 1)
        *err = all.fault;
    else if (all.failed > 0)
        error_set(err, all.fault.code, "%zu of %zu could not be updated; mend those, and try again",
                  all.failed, all.tried);
    return exit_status(all.failed == 0);
}
