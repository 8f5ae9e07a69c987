/* A proposal is checked, told in words, confirmed, signed in place and, if that suffices, applied.
 */
#include "dealer/cli/confirm.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/polling.h"
#include "dealer/commands/commands.h"
#include "dealer/policy/orphans.h"
#include "dealer/policy/policy_change.h"
#include "dealer/policy/propose.h"
#include "dealer/policy/review.h"
#include "dealer/policy/words.h"

#include <inttypes.h>
#include <stdio.h>

struct approval {
    struct roster_edit edit; /* has the arguments and the cluster, whatever is proposed */
    const char *path;
    struct proposal proposal;
    struct entry_review review;
    struct roster moves;  /* the proposed roster, whose nodes may be at its addresses already */
    struct buffer ending; /* lines about what the policy would stop */
    bool is_applied;      /* if the command succeeds */
};

static bool name_file(const struct approval *approval, struct error *err)
{
    return FAIL_IN(err, "proposal %s", approval->path);
}

static bool save(struct approval *approval, struct error *err)
{
    struct cluster *cluster = &approval->edit.cluster;
    struct buffer pem = {0};
    bool ok = proposal_encode(&approval->proposal, &pem, err) &&
              output_rewrite(approval->path, PROPOSAL_LABEL, buffer_span(&pem), err);
    buffer_free(&pem);
    if (ok) {
        printf("Signed %s.\n", approval->path);
        proposal_print_signers(&approval->proposal, &cluster->credentials.chain);
    }
    return ok;
}

/* Links do not outlast a long pause for thought, and the cluster may change during one. */
static void look_again(struct cluster *cluster)
{
    cluster_hang_up(cluster);
    cluster_reconnect(cluster);
    cluster_poll(cluster);
}

static bool check_entry(struct approval *approval, struct error *err)
{
    struct roster_edit *edit = &approval->edit;
    struct cluster *cluster = &edit->cluster;
    return change_check_standing(cluster, err) && cluster_require_any(cluster, err) &&
           cluster_require(cluster, cluster_up(cluster), change_majority(cluster, edit->arguments),
                           "a change", err) &&
           (review_entry(edit, approval->proposal.entry, &approval->review, err) ||
            name_file(approval, err));
}

static void tell_entry(const struct approval *approval)
{
    const struct entry_review *review = &approval->review;
    const struct buffer *advice = &approval->edit.advice;
    switch (approval->proposal.entry->kind) {
    case ENTRY_ROSTER:
        words_for_roster(cluster_roster(&approval->edit.cluster), &approval->edit.after);
        if (advice->len > 0)
            (void)fwrite(advice->data, 1, advice->len, stdout);
        break;
    case ENTRY_CLIENT:
        words_for_grant(&review->client, &review->key->key);
        break;
    default:
        printf("The proposal deletes key %s, id %s.\nThat erases it on every node, for good.\n",
               review->removal.name, HEX(&review->removal.target.key_id));
    }
}

/* No lock is held, so another quorum's roster of the same generation may have won. */
static bool store_roster(struct roster_edit *edit, const struct entry *entry, struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    if (!roster_edit_store(edit, entry, err))
        return false;
    struct cluster later = {.moves = cluster->moves};
    bool is_beaten = false;
    if (credentials_copy(&later.credentials, &cluster->credentials, err) &&
        cluster_connect(&later, NULL, err))
        is_beaten = entry_beats(later.credentials.roster_entry, entry) &&
                    !id_equal(&later.credentials.roster_entry->content_hash, &entry->content_hash);
    cluster_free(&later);
    edit->is_stored = !is_beaten;
    if (is_beaten)
        return FAIL(err, ERROR_CONFLICT, "another change of the roster overtook this one" REMAKE);
    printf("Applied the roster on %s.\n", NAMES(cluster, cluster->stored));
    return true;
}

static bool apply_entry(struct approval *approval, const struct entry *entry, struct error *err)
{
    const struct arguments *arguments = approval->edit.arguments;
    struct cluster *cluster = &approval->edit.cluster;
    struct entry_review *review = &approval->review;
    unsigned majority = change_majority(cluster, arguments);
    if (entry->kind == ENTRY_ROSTER)
        return store_roster(&approval->edit, entry, err);
    if (entry->kind == ENTRY_TOMBSTONE) {
        review->removal.approved = entry;
        if (!removal_store(cluster, &review->removal, majority, has_flag(arguments, FLAG_UNSAFE),
                           err))
            return false;
        removal_print_deleted(cluster, &review->removal);
        return true;
    }
    if (!change_store(cluster, entry, majority, err))
        return false;
    printf("Granted key %s to client %s on %s.\n", review->key->key.name, review->client.name,
           NAMES(cluster, cluster->stored));
    change_print_absent(cluster, ALL_NODES);
    return true;
}

static bool is_needless(const struct approval *approval)
{
    const struct cluster *cluster = &approval->edit.cluster;
    if (!has_flag(approval->edit.arguments, FLAG_ENSURE) ||
        !proposal_awaits_others(&approval->proposal, cluster))
        return false;
    result_unchanged("%s has your signature", approval->path);
    proposal_print_signers(&approval->proposal, &cluster->credentials.chain);
    return true;
}

static bool approve_entry(struct approval *approval, struct error *err)
{
    const struct arguments *arguments = approval->edit.arguments;
    struct cluster *cluster = &approval->edit.cluster;
    struct proposal *proposal = &approval->proposal;
    if (!check_entry(approval, err))
        return false;
    if (approval->review.in_force != NULL) {
        puts("The proposal is in force already.");
        approval->is_applied = true;
        result_changed(false);
        return policy_store_newest(cluster, err) &&
               apply_entry(approval, approval->review.in_force, err);
    }
    if (is_needless(approval))
        return true;
    printf("Under policy %" PRIu64 ", with the hash %s:\n",
           chain_version(&cluster->credentials.chain),
           HEX(chain_hash(&cluster->credentials.chain)));
    tell_entry(approval);
    proposal_print_signers(proposal, &cluster->credentials.chain);
    if (!confirm(arguments, "Approve it?", err))
        return false;
    if (!has_flag(arguments, FLAG_YES)) {
        look_again(cluster);
        if (!check_entry(approval, err))
            return false;
    }
    if (!policy_store_newest(cluster, err) ||
        !change_add_signatures(cluster, &proposal->entry, err) || !save(approval, err))
        return false;
    approval->is_applied = proposal_is_signed(proposal, &cluster->credentials.chain);
    return !approval->is_applied || apply_entry(approval, proposal->entry, err);
}

static bool is_incoming_only(const struct cluster *cluster)
{
    return signers_admin_count(&cluster->signers, &cluster->credentials.chain) == 0;
}

/* The nodes tell an incoming admin nothing, so it takes the earlier policies from the proposal. */
static bool catch_up(struct credentials *own, const struct chain *proposed, struct error *err)
{
    const struct policy *next = NULL;
    while ((next = chain_policy(proposed, chain_version(&own->chain) + 1)) != NULL) {
        if (!credentials_take_policy(own, next->encoded, err))
            return FAIL(err, ERROR_CONFLICT,
                        "it follows other policies than this file has, so one side is forged; "
                        "compare their hashes with the other admins'");
    }
    return true;
}

/* They do show whether they are at the same policy. */
static bool check_as_incoming(const struct approval *approval, struct error *err)
{
    const struct cluster *cluster = &approval->edit.cluster;
    if (signers_among(&cluster->signers, &approval->proposal.policy->terms) == 0)
        return change_check_standing(cluster, err);
    if (cluster->level != 0 || cluster_denying(cluster, ALL_NODES) == 0)
        return true;
    error_set(err, ERROR_CONFLICT, "it is stale: the nodes have a newer policy" REMAKE);
    return name_file(approval, err);
}

static bool check_policy(struct approval *approval, struct error *err)
{
    struct cluster *cluster = &approval->edit.cluster;
    const struct arguments *arguments = approval->edit.arguments;
    if (!(is_incoming_only(cluster) ? check_as_incoming(approval, err)
                                    : cluster_require_any(cluster, err)))
        return false;
    if (!review_policy(cluster, &approval->proposal, err))
        return name_file(approval, err);
    if (is_incoming_only(cluster) && cluster->proposed.len == 0)
        return true;
    return cluster_require_any(cluster, err) && policy_check_nodes(cluster, arguments, err) &&
           (review_manifest(cluster, &approval->proposal, &approval->ending, err) ||
            name_file(approval, err)) &&
           policy_check_nodes(cluster, arguments, err);
}

static void tell_ending(const struct approval *approval)
{
    if (approval->ending.len > 0) {
        (void)fwrite(approval->ending.data, 1, approval->ending.len, stdout);
        puts("A leaving issuer made those after the proposal. To keep them, propose this again.");
    }
}

static void tell_policy(const struct approval *approval)
{
    const struct cluster *cluster = &approval->edit.cluster;
    words_for_policy(&approval->proposal);
    tell_ending(approval);
    proposal_print_signers(&approval->proposal, &cluster->credentials.chain);
    if (is_incoming_only(cluster))
        puts(
            "The nodes show a new admin their config only once the policy has all its signatures.");
}

static bool approve_policy(struct approval *approval, struct error *err)
{
    const struct arguments *arguments = approval->edit.arguments;
    struct cluster *cluster = &approval->edit.cluster;
    const struct chain *chain = &cluster->credentials.chain;
    struct proposal *proposal = &approval->proposal;
    if (id_equal(chain_hash(chain), &proposal->policy->hash)) {
        printf("Policy %" PRIu64 " is in force already.\n", chain_version(chain));
        approval->is_applied = true;
        result_changed(false);
        if (!policy_store_newest(cluster, err))
            return false;
        orphans_adopt(cluster);
        return true;
    }
    if (!check_policy(approval, err))
        return false;
    if (is_needless(approval))
        return true;
    tell_policy(approval);
    if (!confirm(arguments, "Approve it?", err) || !policy_sign(cluster, proposal, err))
        return false;
    bool is_signed = proposal_is_signed(proposal, chain);
    approval->is_applied = is_signed;
    if (is_signed && is_incoming_only(cluster))
        put_proposal(&cluster->proposed, proposal->policy, buffer_span(&proposal->endorsements));
    if (!has_flag(arguments, FLAG_YES) || cluster->proposed.len > 0) {
        size_t told = approval->ending.len;
        look_again(cluster);
        if (!check_policy(approval, err))
            return false;
        if (approval->ending.len > told)
            tell_ending(approval);
    }
    return policy_store_newest(cluster, err) && save(approval, err) &&
           (!is_signed || policy_apply(cluster, arguments, proposal, err));
}

/* It has not been checked yet, and a stranger's file must not choose whom the dealer dials. */
static bool is_signed_roster(struct approval *approval)
{
    const struct entry *entry = approval->proposal.entry;
    struct policy_terms terms;
    struct error ignored;
    chain_terms(&approval->edit.cluster.credentials.chain, &terms);
    return entry != NULL && roster_decode(&approval->moves, entry, &ignored) &&
           policy_signers(&terms, entry->signatures, &entry->content_hash) != 0;
}

static bool approve(struct approval *approval, struct error *err)
{
    const struct arguments *arguments = approval->edit.arguments;
    struct cluster *cluster = &approval->edit.cluster;
    struct proposal *proposal = &approval->proposal;
    if (!proposal_load(approval->path, proposal, err) ||
        !cluster_load(cluster, arguments, NEEDS_ADMIN, err))
        return false;
    if (!id_equal(&proposal->chain.cluster, &cluster->credentials.chain.cluster))
        return FAIL(
            err, ERROR_CONFLICT,
            "proposal %s is for another cluster; approve it with an admin's file of that one",
            approval->path);
    if (is_incoming_only(cluster) && !catch_up(&cluster->credentials, &proposal->chain, err))
        return name_file(approval, err);
    if (is_signed_roster(approval))
        cluster->moves = &approval->moves;
    if (!cluster_connect(cluster, arguments->value[FLAG_NODE], err))
        return false;
    cluster_poll(cluster);
    return proposal->policy != NULL ? approve_policy(approval, err) : approve_entry(approval, err);
}

int command_approve(const struct arguments *arguments, struct error *err)
{
    struct approval approval = {.edit.arguments = arguments, .path = arguments->operands[0]};
    bool ok = approve(&approval, err);
    if (ok) {
        result_text("proposal", approval.path);
        result_set("applied", json_boolean(approval.is_applied));
        policy_report(&approval.edit.cluster.credentials.chain);
    }
    proposal_free(&approval.proposal);
    buffer_free(&approval.ending);
    return roster_edit_end(&approval.edit, ok);
}
