#include "dealer/changes/roster_edit.h"

#include "dealer/cli/output_files.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/records.h"
#include "dealer/ensure/files.h"
#include "dealer/policy/propose.h"
#include "dealer/status/key_files.h"
#include "protocol/deal_advice.h"
#include "survey/roster_safety.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With every node's file lost, there is no node to tell until a replacement runs. */
static bool goes_on_alone(struct roster_edit *edit, const struct error *err)
{
    const struct cluster *cluster = &edit->cluster;
    edit->is_alone = edit->is_replacement && has_flag(edit->arguments, FLAG_UNSAFE) &&
                     cluster->credentials.chain.newest != NULL && !cluster->is_proposing &&
                     !has_flag(edit->arguments, FLAG_NODE) && err->code == ERROR_UNREACHABLE &&
                     cluster_up(cluster) == 0 && cluster->level == 0 &&
                     cluster_denying(cluster, ALL_NODES) == 0;
    if (edit->is_alone)
        output_note("warning: no node answers, so the new roster is made from this file's, and is "
                    "only in the new node's file");
    return edit->is_alone;
}

static bool check_out(const struct arguments *arguments, struct error *err)
{
    return !has_flag(arguments, FLAG_OUT) || output_check(arguments, NULL, err);
}

bool roster_edit_begin(struct roster_edit *edit, struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    if (!cluster_load(&edit->cluster, arguments, NEEDS_ADMIN, err) ||
        (!has_flag(arguments, FLAG_ENSURE) && !check_out(arguments, err)) ||
        !(change_begin(&edit->cluster, arguments, err) || goes_on_alone(edit, err)))
        return false;
    edit->after = *cluster_roster(&edit->cluster);
    edit->after.generation = change_roster_generation(&edit->cluster);
    return true;
}

bool roster_edit_is_proposed(const struct roster_edit *edit, struct roster *proposed)
{
    const struct chain *chain = &edit->cluster.credentials.chain;
    struct proposal proposal = {0};
    struct error ignored;
    const char *path = edit->arguments->value[FLAG_PROPOSAL];
    bool is_proposed = edit->cluster.is_proposing && ensure_finds_file(edit->arguments, path) &&
                       proposal_load(path, &proposal, &ignored) && proposal.entry != NULL &&
                       proposal.entry->generation == edit->after.generation &&
                       id_equal(&proposal.entry->origin.policy, chain_hash(chain)) &&
                       roster_decode(proposed, proposal.entry, &ignored);
    proposal_free(&proposal);
    return is_proposed;
}

bool roster_edit_new_identity(struct roster_edit *edit, enum role role, struct id *pin,
                              struct error *err)
{
    if (!identity_generate(&edit->newcomer.identity, err))
        return false;
    edit->newcomer.role = role;
    *pin = edit->newcomer.identity.pin;
    return true;
}

static PRINTF_LIKE(2, 3) void advise(struct roster_edit *edit, const char *format, ...)
{
    char line[NAME_LIST_SIZE + ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    put_bytes(&edit->advice, line, strlen(line));
    put_u8(&edit->advice, '\n');
}

static void advise_on_key(struct roster_edit *edit, const struct key_entry *key,
                          const struct roster_safety *safety)
{
    const char *name = key->name;
    const struct roster *after = &edit->after;
    if (safety->too_few_signers)
        advise(edit, "Key %s has too few holders left to sign. Bring others back, or run %s.", name,
               DEAL_COMMAND(key));
    if (safety->exposes_key)
        advise(edit, "Key %s can be computed from the disks of nodes %s, so wipe them.", name,
               NAMES(&edit->cluster, safety->departed));
    if (safety->needs_old_state != 0)
        advise(edit, "Key %s cannot sign until node %s has its old state directory, or you run %s.",
               name, NAMES_IN(after, safety->needs_old_state), DEAL_COMMAND(key));
    if (safety->needs_deal != 0)
        advise(edit, "Key %s reaches node %s only through %s.", name,
               NAMES_IN(after, safety->needs_deal), DEAL_COMMAND(key));
}

static bool check_safe(const struct roster *before, const struct key_entry *key,
                       const struct epoch *epoch, const struct roster_safety *safety,
                       struct error *err)
{
    if (safety->too_few_signers)
        return FAIL(err, ERROR_CONFLICT,
                    "key %s needs %u nodes to sign, and this would leave it with %s; first give it "
                    "more holders or a lower threshold (%s), or override this with --unsafe",
                    key->name, scheme_nodes_to_use(epoch->scheme, epoch->threshold),
                    NAMES_IN(before, safety->staying), DEAL_COMMAND(key));
    return !safety->exposes_key ||
           FAIL(err, ERROR_CONFLICT,
                "nodes %s would be removed, replaced or unreachable, and %u of their shares make "
                "key %s; first start the nodes that are down and run 'hermes-dealer reshare', or "
                "override this with --unsafe",
                NAMES_IN(before, safety->departed), epoch->threshold, key->name);
}

/* Nobody dials a moved node's old address, so it counts only if it answers at the new one. */
static bool check_moves(struct roster_edit *edit, const struct key_entry *key, unsigned threshold,
                        node_set holders, struct error *err)
{
    const struct cluster *cluster = &edit->cluster;
    node_set astray =
        holders & roster_movers(cluster_roster(cluster), &edit->after) & ~cluster->at_new_address;
    if (set_size(holders) < threshold || set_size(holders & ~astray) >= threshold)
        return true;
    advise(edit, "Key %s cannot sign until %u of its holders answer at their roster addresses.",
           key->name, threshold);
    return has_flag(edit->arguments, FLAG_UNSAFE) ||
           FAIL(err, ERROR_CONFLICT,
                "key %s needs %u nodes to sign, and this would leave it with %u, since the new "
                "address of %s does not answer; correct the addresses, move fewer nodes at a time, "
                "first restart them there with --listen, or override this with --unsafe",
                key->name, threshold, set_size(holders & ~astray), NAMES(cluster, astray));
}

/* Adds advice about the key. Without --unsafe, fails if the new roster endangers it. */
static bool check_key(struct roster_edit *edit, const struct survey_item *key, node_set up,
                      struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    const struct roster_change change = {cluster_roster(cluster), &edit->after, up};
    struct key_health health =
        key_health_of(&cluster->survey, key, change.before, up, &cluster->records);
    if (health.current == NULL) {
        advise(edit, "Key %s has no epoch on the reachable nodes, and may need %s.", key->key.name,
               DEAL_COMMAND(&key->key));
        return true;
    }
    struct epoch epoch = *health.current;
    epoch.eligible = health.eligible;
    epoch.nodes |= health.confirmed ? 0 : health.expected;
    struct roster origin;
    bool has_origin = records_find_roster(cluster, key, health.oldest, &origin);
    struct roster_safety safety =
        roster_safety_of(&change, &epoch, has_origin ? &origin : NULL, health.holders);
    advise_on_key(edit, &key->key, &safety);
    return (has_flag(edit->arguments, FLAG_UNSAFE) ||
            check_safe(change.before, &key->key, &epoch, &safety, err)) &&
           check_moves(edit, &key->key, epoch.threshold, safety.staying, err);
}

static bool check_keys(struct roster_edit *edit, struct error *err)
{
    node_set up = cluster_up(&edit->cluster);
    const struct survey_item *key = NULL;
    for (size_t at = 0; (key = survey_next(&edit->cluster.survey, ENTRY_KEY, &at)) != NULL;) {
        if (!check_key(edit, key, up, err))
            return false;
    }
    return !edit->advice.failed || FAIL_MEMORY(err);
}

/* An approval checks again after its question, and need not say this twice. */
static bool warn_of_files(struct roster_edit *edit, struct error *err)
{
    bool has_warned = edit->has_warned;
    edit->has_warned = true;
    return stored_rosters_fetch(&edit->cluster, &edit->notes, err) &&
           (has_warned || key_files_warn(&edit->cluster, &edit->notes, &edit->after, err));
}

bool roster_edit_check(struct roster_edit *edit, struct error *err)
{
    return check_keys(edit, err) && warn_of_files(edit, err);
}

/* A proposed roster is not valid yet, so the newcomer's file then has the present one. */
static bool prepare_newcomer(struct roster_edit *edit, const struct entry *entry, struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    struct credentials view = edit->cluster.credentials;
    view.role = edit->newcomer.role;
    view.identity = edit->newcomer.identity;
    if (!edit->cluster.is_proposing) {
        view.roster = edit->after;
        view.roster_entry = (struct entry *)entry;
    }
    bool ok =
        view.role == ROLE_UNKNOWN || output_prepare_role(arguments->value[FLAG_OUT], &view,
                                                         has_flag(arguments, FLAG_FORCE), err);
    wipe(&view, sizeof(view));
    return ok;
}

static bool propose_roster(struct roster_edit *edit, const struct entry *entry, struct error *err)
{
    const char *out = edit->arguments->value[FLAG_OUT];
    if (!propose_entry(&edit->cluster, edit->arguments, entry, err))
        return false;
    if (out != NULL)
        printf("Wrote %s. Once the proposal is approved, run 'hermes-dealer update %s --out %s "
               "--force', and then move it to its host.\n",
               out, out, out);
    return true;
}

bool roster_edit_commit(struct roster_edit *edit, struct error *err)
{
    if (has_flag(edit->arguments, FLAG_ENSURE) && !check_out(edit->arguments, err))
        return false;
    struct entry *entry = change_sign_roster(&edit->cluster, &edit->after, err);
    bool ok = entry != NULL && check_keys(edit, err) && prepare_newcomer(edit, entry, err) &&
              warn_of_files(edit, err) &&
              (edit->cluster.is_proposing ? propose_roster(edit, entry, err)
                                          : roster_edit_store(edit, entry, err));
    free(entry);
    return ok;
}

bool roster_edit_store(struct roster_edit *edit, const struct entry *entry, struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    edit->is_stored =
        (edit->is_alone ||
         change_store(cluster, entry, change_majority(cluster, edit->arguments), err)) &&
        output_publish(err);
    /* Also after a failure, since the roster spreads from any node that has it. */
    stored_rosters_note_change(cluster, &edit->notes, &edit->after);
    if (edit->is_stored)
        return true;
    error_append(err, "; the new roster may spread all the same, so see 'hermes-dealer status'%s",
                 edit->newcomer.role == ROLE_NODE
                     ? ", and get a listed node's file from 'hermes-dealer node replace'"
                     : "");
    return false;
}

static void print_advice(const struct roster_edit *edit)
{
    const struct roster *before = cluster_roster(&edit->cluster);
    change_print_absent(&edit->cluster, ~roster_difference(before, &edit->after));
    node_set absent =
        before->nodes & ~roster_difference(before, &edit->after) & ~edit->cluster.stored;
    if (absent != 0 &&
        (roster_leavers(before, &edit->after) != 0 || !id_equal(&before->cron, &edit->after.cron)))
        printf("Until then, the old file still works on %s.\n", NAMES_IN(before, absent));
    if (edit->advice.len > 0)
        (void)fwrite(edit->advice.data, 1, edit->advice.len, stdout);
}

int roster_edit_end(struct roster_edit *edit, bool ok)
{
    if (edit->is_stored)
        print_advice(edit);
    buffer_free(&edit->advice);
    roster_notes_free(&edit->notes);
    credentials_free(&edit->newcomer);
    cluster_free(&edit->cluster);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
