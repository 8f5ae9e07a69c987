#include "dealer/policy/orphans.h"

#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/polling.h"
#include "dealer/policy/words.h"

#include <stdio.h>

struct search {
    const struct chain *chain;
    struct table found;
};

static bool has_leavers(const struct chain *chain)
{
    const struct policy *parent = chain->newest->older;
    bool found = false;
    for (unsigned i = 0; parent != NULL && i < parent->terms.admin_count; i++)
        found |= chain_admin_name(chain, &parent->terms.admins[i].pin) == NULL;
    for (unsigned i = 0; parent != NULL && i < parent->terms.issuer_count; i++)
        found |= chain_issuer(chain, &parent->terms.issuers[i].pin) == NULL;
    return found;
}

static void note_orphan(void *context, const struct entry *entry)
{
    struct search *search = context;
    struct error why;
    if (tombstone_is_orphaned(entry, search->chain) &&
        !entry_set_add(&search->found, entry->encoded, &why))
        output_note("warning: %s", why.text);
}

static void report_signed(const struct entry *orphan)
{
    printf("Signed a leaver's late revocation of pin %s anew.\n", HEX(&orphan->pin));
    result_changed(true);
}

/* A deletion is left to the admins, who have not agreed to it. */
static void adopt(struct cluster *cluster, const struct entry *orphan)
{
    struct error why;
    const struct target target = {orphan->key_id, orphan->pin, orphan->origin.owner};
    if (id_is_zero(&orphan->pin))
        output_note("warning: the leaving issuer %s has just deleted the key with id %s; if "
                    "'hermes-dealer status' still lists it, delete it",
                    orphan->origin.owner.name, HEX(&orphan->key_id));
    else if (store_tombstone(cluster, &target, 1, &why))
        report_signed(orphan);
    else
        output_note("warning: a leaver's late revocation of pin %s may be lost: %s",
                    HEX(&orphan->pin), why.text);
}

void orphans_adopt(struct cluster *cluster)
{
    struct error ignored;
    struct search search = {&cluster->credentials.chain, {0}};
    cluster->has_quorum_links = false;
    buffer_free(&cluster->proposed);
    if (!has_leavers(search.chain))
        return;
    if (signers_admin_count(&cluster->signers, search.chain) == 0 ||
        !cluster_connect(cluster, NULL, &ignored)) {
        output_note(
            "warning: a revocation that a leaver made after the proposal is in no manifest; "
            "let an admin who stays repeat 'hermes-dealer approve', which signs it anew");
        return;
    }
    survey_free(&cluster->survey);
    cluster->survey.on_skipped = note_orphan;
    cluster->survey.context = &search;
    cluster_poll(cluster);
    cluster->survey.on_skipped = NULL;
    cluster->survey.context = NULL;
    for (size_t i = 0; i < search.found.count; i++)
        adopt(cluster, ((const struct listed_entry *)search.found.rows[i])->entry);
    entry_set_free(&search.found);
}
