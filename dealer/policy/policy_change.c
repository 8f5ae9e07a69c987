#include "dealer/policy/policy_change.h"

#include "dealer/cli/interrupts.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/chain_sync.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/records.h"
#include "dealer/ensure/proposals.h"
#include "dealer/policy/orphans.h"
#include "dealer/policy/propose.h"
#include "dealer/policy/sealing.h"
#include "dealer/policy/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ACTION "a policy change"

static bool add_records(const struct cluster *cluster, const struct survey_item *key,
                        struct table *set, struct error *err)
{
    FOR_EACH_NODE (node, cluster_up(cluster)) {
        const struct peer_epochs *report = key->reports[node];
        for (unsigned i = 0; report != NULL && i < report->count; i++) {
            const struct record *record = table_find(&cluster->records, &report->held[i].id);
            if (record != NULL && !(entry_set_add(set, record->fields.key_entry->encoded, err) &&
                                    entry_set_add(set, record->fields.roster_entry->encoded, err)))
                return false;
        }
    }
    return true;
}

bool policy_gather_entries(struct cluster *cluster, struct table *set, struct error *err)
{
    records_fetch_held(cluster);
    for (size_t i = 0; i < cluster->survey.items.count; i++) {
        const struct survey_item *item = cluster->survey.items.rows[i];
        const struct survey_item *key = survey_key_by_id(&cluster->survey, &item->entry->key_id);
        if (key != NULL && !entry_fits_key(item->entry, &key->key, &cluster->credentials.chain))
            continue;
        if (!entry_set_add(set, item->entry->encoded, err) || !add_records(cluster, item, set, err))
            return false;
    }
    return entry_set_add(set, cluster->credentials.roster_entry->encoded, err);
}

static unsigned larger(unsigned a, unsigned b)
{
    return a > b ? a : b;
}

/* Those that take it must be able to sign, and those that do not must be too few to. */
static unsigned nodes_needed(struct cluster *cluster, const struct arguments *arguments)
{
    unsigned nodes = set_size(cluster_roster(cluster)->nodes);
    unsigned needed = has_flag(arguments, FLAG_UNSAFE) ? cluster_majority(cluster) : nodes;
    const struct survey_item *key = NULL;
    for (size_t at = 0;
         needed < nodes && (key = survey_next(&cluster->survey, ENTRY_KEY, &at)) != NULL;) {
        unsigned lowest = records_lowest_threshold(cluster, key);
        needed =
            larger(needed, larger(key->key.threshold, nodes > lowest ? nodes - lowest + 1 : 1));
    }
    return needed < nodes ? needed : nodes;
}

bool policy_check_nodes(struct cluster *cluster, const struct arguments *arguments,
                        struct error *err)
{
    node_set released = cluster_on_0_1_0(cluster);
    if (released != 0)
        return FAIL(err, ERROR_VERSION,
                    "the release on node %s cannot read a policy; upgrade hermes-auxd there first",
                    NAMES(cluster, released));
    unsigned needed = nodes_needed(cluster, arguments);
    return cluster_require(cluster, cluster_up(cluster), needed, ACTION, err);
}

static bool sign_twice(struct proposal *proposal, const struct identity *admin, struct error *err)
{
    struct buffer endorsements = {0};
    struct policy *policy = policy_add_signature(proposal->policy, admin, err);
    if (policy == NULL)
        return false;
    free(proposal->policy);
    proposal->policy = policy;
    bool ok = signatures_add(buffer_span(&proposal->endorsements), admin, &policy->proposal_hash,
                             &endorsements);
    buffer_free(&proposal->endorsements);
    proposal->endorsements = endorsements;
    return ok || FAIL_MEMORY(err);
}

bool policy_sign(const struct cluster *cluster, struct proposal *proposal, struct error *err)
{
    for (size_t i = 0; i < cluster->signers.count; i++) {
        const struct identity *admin = &cluster->signers.files[i].identity;
        if ((chain_admin_name(&cluster->credentials.chain, &admin->pin) != NULL ||
             policy_find_admin(&proposal->policy->terms, &admin->pin) != NULL) &&
            !sign_twice(proposal, admin, err))
            return false;
    }
    return true;
}

bool policy_store_newest(struct cluster *cluster, struct error *err)
{
    const struct chain *chain = &cluster->credentials.chain;
    bool is_news = false;
    for (size_t i = 0; i < cluster->signers.count; i++)
        is_news |= cluster->signers.files[i].version < chain_version(chain);
    if (is_news)
        print_policy_hash(chain);
    return signers_store_policy(&cluster->signers, &cluster->credentials, err);
}

static bool take_head(void *context, unsigned node, struct message *reply, struct error *err)
{
    const struct chain *chain = context;
    struct policy_exchange theirs;
    (void)node;
    get_policy_exchange(&reply->body, &theirs);
    return message_done(reply, err) && (id_equal(&theirs.head.hash, chain_hash(chain)) ||
                                        FAIL(err, ERROR_CONFLICT, "it has another policy"));
}

/* The nodes get the manifest first, so that none is left with a policy that it cannot use. */
static bool announce(struct cluster *cluster, const struct proposal *proposal, unsigned needed,
                     struct error *err)
{
    struct buffer body = {0};
    put_proposal(&body, proposal->policy, buffer_span(&proposal->endorsements));
    node_set willing = cluster_ask(cluster, MESSAGE_PROPOSE, &body, NULL, NULL);
    FOR_EACH_NODE (i, cluster_up(cluster) & ~willing)
        calls_hang_up(&cluster->calls, i);
    if (set_size(willing) >= needed)
        willing &= sync_bring_manifest(cluster, &proposal->manifest, &proposal->policy->terms);
    return cluster_require(cluster, willing, needed, ACTION, err);
}

void policy_report(const struct chain *chain)
{
    result_number("policy_version", chain_version(chain));
    result_text("policy_hash", HEX(chain_hash(chain)));
}

static void report_applied(struct cluster *cluster)
{
    struct error why;
    const struct chain *chain = &cluster->credentials.chain;
    printf("Applied policy %" PRIu64 " on %s.\n", chain_version(chain),
           NAMES(cluster, cluster->stored));
    change_print_absent(cluster, ALL_NODES);
    if (!policy_store_newest(cluster, &why))
        output_note("warning: %s; 'hermes-dealer update' writes a copy with the new policy",
                    why.text);
    puts("Other admins and issuers must run 'hermes-dealer update' on their files, and compare the "
         "hash.");
}

bool policy_apply(struct cluster *cluster, const struct arguments *arguments,
                  const struct proposal *proposal, struct error *err)
{
    struct chain *chain = &cluster->credentials.chain;
    unsigned needed = nodes_needed(cluster, arguments);
    interrupts_hold(); /* the signers' files must get the policy too */
    if (!announce(cluster, proposal, needed, err) ||
        !credentials_take_policy(&cluster->credentials, proposal->policy->encoded, err))
        return false;
    struct buffer body = {0};
    put_policy_exchange(&body, chain, chain_version(chain) - 1, NO_BYTES);
    cluster->stored = cluster_ask(cluster, MESSAGE_POLICY, &body, take_head, chain);
    if (!cluster_require(cluster, cluster->stored, needed, "storing the policy", err))
        return FAIL_IN(err,
                       "the policy may spread all the same, so see 'hermes-dealer policy show'");
    if (!output_publish(err))
        return FAIL_IN(err, "the policy is applied, so remove the issuer and add it again");
    report_applied(cluster);
    orphans_adopt(cluster);
    return true;
}

static bool check_output(struct policy_edit *edit, struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    return (!has_flag(arguments, FLAG_OUT) || output_check(arguments, NULL, err)) &&
           encryption_from_passout(&edit->encryption, arguments, err);
}

bool policy_edit_begin(struct policy_edit *edit, struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    struct cluster *cluster = &edit->cluster;
    if (!cluster_load(cluster, arguments, NEEDS_ADMIN, err) ||
        (!has_flag(arguments, FLAG_ENSURE) && !check_output(edit, err)) ||
        !cluster_connect(cluster, arguments->value[FLAG_NODE], err) ||
        !change_check_standing(cluster, err) || !cluster_require_any(cluster, err) ||
        (edit->stores_newest && !policy_store_newest(cluster, err)) ||
        !change_enter(cluster, arguments, err))
        return false;
    chain_terms(&cluster->credentials.chain, &edit->terms);
    return true;
}

static bool copy_parent(struct proposal *proposal, const struct chain *chain, struct error *err)
{
    if (!chain_copy(&proposal->chain, chain, err))
        return false;
    if (!chain_has_manifest(chain))
        output_note("warning: no node has the whole manifest of policy %" PRIu64
                    ", so the entries that only it listed are lost",
                    chain_version(chain));
    for (size_t i = 0; i < MANIFEST_PAGES_MAX; i++) {
        struct span page = buffer_span(&chain->manifest.pages[i]);
        if (page.len > 0 &&
            !manifest_take_page(&proposal->chain.manifest, &chain->newest->terms, page, NULL, err))
            return false;
    }
    return true;
}

static bool draft(struct policy_edit *edit, struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    const struct credentials *own = &cluster->credentials;
    struct proposal *proposal = &edit->proposal;
    struct policy_terms *terms = &edit->terms;
    struct sealed_keys sealed = {0};
    terms->version = chain_version(&own->chain) + 1;
    terms->parent = *chain_hash(&own->chain);
    terms->roster = own->roster_entry->encoded;
    bool ok = sealing_make(terms, &sealed, &own->chain, &own->identity, err) &&
              policy_gather_entries(cluster, &proposal->listed, err) &&
              policy_check_nodes(cluster, edit->arguments, err) &&
              entry_set_list(&proposal->listed, &proposal->manifest, terms, err) &&
              copy_parent(proposal, &own->chain, err);
    proposal->policy = ok ? policy_draft(terms, err) : NULL;
    if (ok && proposal->policy == NULL && err->code == ERROR_ARGUMENT)
        error_append(err, "; correct the command");
    sealed_keys_free(&sealed);
    return proposal->policy != NULL;
}

/* Key ids follow from the name, so a node that lacks a key could not tell whose it is. */
static bool keeps_prefixes(const struct policy_terms *earlier, const struct policy_terms *next,
                           struct error *err)
{
    for (unsigned i = 0; i < earlier->issuer_count; i++) {
        const struct policy_issuer *old = &earlier->issuers[i];
        for (unsigned j = 0; j < next->issuer_count; j++) {
            if (strcmp(old->name, next->issuers[j].name) == 0 &&
                strcmp(old->prefix, next->issuers[j].prefix) != 0)
                return FAIL(err, ERROR_CONFLICT,
                            "an earlier issuer %s had the prefix %s; keep that prefix, or choose "
                            "another name",
                            old->name, old->prefix);
        }
    }
    return true;
}

bool policy_check_history(const struct chain *chain, const struct policy *next, struct error *err)
{
    size_t bytes = next->encoded.len + SIGNATURES_MAX * SIGNATURE_ROW_LEN;
    for (const struct policy *policy = chain->newest; policy != NULL; policy = policy->older) {
        bytes += sizeof(uint32_t) + policy->encoded.len;
        if (!keeps_prefixes(&policy->terms, &next->terms, err))
            return false;
    }
    return bytes + sizeof(uint32_t) <= CHAIN_BYTES_MAX ||
           FAIL(err, ERROR_BUSY,
                "a role file has room for %zu KiB of policies, and this cluster has used them; "
                "move the keys to a new cluster",
                CHAIN_BYTES_MAX >> 10);
}

/* A proposed policy is not valid yet, so the issuer's file then has the present one. */
static bool prepare_issuer_file(struct policy_edit *edit, struct error *err)
{
    if (!has_flag(edit->arguments, FLAG_OUT))
        return true;
    struct credentials issuer;
    bool ok = credentials_copy(&issuer, &edit->cluster.credentials, err) &&
              (edit->cluster.is_proposing ||
               credentials_take_policy(&issuer, edit->proposal.policy->encoded, err));
    issuer.role = ROLE_ISSUER;
    issuer.identity = edit->issuer;
    ok = ok && identity_file_prepare(&issuer, &edit->encryption, edit->arguments, err);
    credentials_free(&issuer);
    return ok;
}

/* The order of the admins and of the issuers means nothing. */
static bool is_as_asked(const struct policy_terms *have, const struct policy_terms *asked)
{
    for (unsigned i = 0; i < have->admin_count; i++) {
        const struct policy_admin *admin = policy_find_admin(asked, &have->admins[i].pin);
        if (admin == NULL || strcmp(admin->name, have->admins[i].name) != 0)
            return false;
    }
    for (unsigned i = 0; i < have->issuer_count; i++) {
        const struct policy_issuer *own = &have->issuers[i];
        const struct policy_issuer *issuer = policy_find_issuer(asked, &own->pin);
        if (issuer == NULL || strcmp(issuer->name, own->name) != 0 ||
            strcmp(issuer->prefix, own->prefix) != 0 || issuer->keys_max != own->keys_max)
            return false;
    }
    return asked->admin_count == have->admin_count && asked->issuer_count == have->issuer_count &&
           asked->quorum == have->quorum && asked->link_keys == have->link_keys &&
           asked->backups == have->backups;
}

bool policy_edit_is_needless(const struct policy_edit *edit)
{
    struct policy_terms have;
    chain_terms(&edit->cluster.credentials.chain, &have);
    if (has_flag(edit->arguments, FLAG_ENSURE) && is_as_asked(&have, &edit->terms))
        result_unchanged("policy %" PRIu64 " is as asked", have.version);
    else if (ensure_proposed_terms(&edit->cluster, edit->arguments, &have) &&
             is_as_asked(&have, &edit->terms))
        ensure_keep_proposal(edit->arguments);
    else
        return false;
    return true;
}

bool policy_edit_commit(struct policy_edit *edit, struct error *err)
{
    struct cluster *cluster = &edit->cluster;
    const struct chain *chain = &cluster->credentials.chain;
    struct proposal *proposal = &edit->proposal;
    if ((has_flag(edit->arguments, FLAG_ENSURE) && !check_output(edit, err)) || !draft(edit, err) ||
        !policy_check_history(chain, proposal->policy, err) || !policy_sign(cluster, proposal, err))
        return false;
    if (!cluster->is_proposing && !chain_accepts(chain, proposal->policy, err)) {
        error_append(err, "; give each one's file with --identity" PROPOSAL_ADVICE);
        return false;
    }
    if (!prepare_issuer_file(edit, err))
        return false;
    words_for_policy(proposal);
    return cluster->is_proposing ? propose(cluster, edit->arguments, proposal, err)
                                 : policy_apply(cluster, edit->arguments, proposal, err);
}

int policy_edit_end(struct policy_edit *edit, bool ok)
{
    if (ok)
        policy_report(&edit->cluster.credentials.chain);
    proposal_free(&edit->proposal);
    cluster_free(&edit->cluster);
    wipe(&edit->issuer, sizeof(edit->issuer));
    wipe(&edit->encryption, sizeof(edit->encryption));
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
