#include "dealer/policy/proposal.h"

#include "config/envelope.h"
#include "config/file.h"
#include "config/pem.h"
#include "dealer/cli/armour.h"

#include <stdlib.h>
#include <string.h>

/* Room for more signatures, and for what mail adds to each line. */
#define WRITTEN_MAX (ARMOURED_MAX / 8 * 7)

/* These numbers are stored. Only append. */
enum proposal_kind {
    PROPOSAL_OF_ENTRY = 1,
    PROPOSAL_OF_POLICY = 2,
};

static void put_policy_parts(struct buffer *out, const struct proposal *proposal)
{
    struct buffer pages = {0};
    put_blob(out, proposal->policy->encoded);
    put_blob(out, buffer_span(&proposal->endorsements));
    put_chain(out, &proposal->chain, false);
    for (size_t i = 0; i < MANIFEST_PAGES_MAX; i++) {
        if (proposal->chain.manifest.pages[i].len > 0)
            put_blob(&pages, buffer_span(&proposal->chain.manifest.pages[i]));
    }
    put_nested(out, &pages);
    for (size_t i = 0; i < proposal->listed.count; i++)
        put_blob(out, ((const struct listed_entry *)proposal->listed.rows[i])->entry->encoded);
}

bool proposal_encode(const struct proposal *proposal, struct buffer *pem, struct error *err)
{
    struct buffer contents = {0};
    envelope_begin(&contents, FILE_PROPOSAL);
    put_id(&contents, &proposal->chain.cluster);
    put_u8(&contents, proposal->policy != NULL ? PROPOSAL_OF_POLICY : PROPOSAL_OF_ENTRY);
    if (proposal->policy != NULL)
        put_policy_parts(&contents, proposal);
    else
        put_blob(&contents, proposal->entry->encoded);
    bool ok = envelope_end(&contents, err) &&
              pem_write(pem, "Hermes proposal. 'hermes-dealer approve' says what it changes.\n",
                        PROPOSAL_LABEL, buffer_span(&contents), err);
    buffer_free(&contents);
    return ok && (pem->len <= WRITTEN_MAX ||
                  FAIL(err, ERROR_BUSY,
                       "the proposal would be larger than %zu MiB; make the change with every "
                       "signer's file as an --identity",
                       WRITTEN_MAX >> 20));
}

static bool fail_as_malformed(struct error *err)
{
    return FAIL(err, ERROR_MALFORMED, "the proposal is malformed");
}

static bool get_parent_pages(struct reader *in, struct chain *chain, struct error *err)
{
    struct reader pages = reader_of(get_blob(in));
    while (reader_has_more(&pages) && chain->newest != NULL) {
        if (!manifest_take_page(&chain->manifest, &chain->newest->terms, get_blob(&pages), NULL,
                                err))
            return false;
    }
    return reader_done(&pages) || fail_as_malformed(err);
}

static bool get_listed(struct reader *in, struct proposal *proposal, struct error *err)
{
    const struct policy_terms *stated = &proposal->policy->terms;
    struct policy_terms actual;
    for (size_t count = 0; reader_has_more(in); count++) {
        if (count == MANIFEST_DIGESTS_MAX)
            return fail_as_malformed(err);
        if (!entry_set_add(&proposal->listed, get_blob(in), err))
            return false;
    }
    if (!entry_set_list(&proposal->listed, &proposal->manifest, &actual, err))
        return false;
    return (actual.page_count == stated->page_count &&
            memcmp(actual.pages, stated->pages, actual.page_count * sizeof(struct id)) == 0) ||
           FAIL(err, ERROR_MALFORMED, "the proposal's entries are not those of its manifest");
}

static bool get_policy_parts(struct reader *in, struct proposal *proposal, struct error *err)
{
    struct chain *chain = &proposal->chain;
    proposal->policy = policy_parse(get_blob(in), err);
    if (proposal->policy == NULL)
        return false;
    put_span(&proposal->endorsements, get_signatures(in));
    struct reader ahead = *in;
    if (in->failed || get_blob(&ahead).len > CHAIN_BYTES_MAX)
        return fail_as_malformed(err);
    if (!get_chain(in, chain, false, err))
        return false;
    const struct policy_terms *terms = &proposal->policy->terms;
    if (terms->version != chain_version(chain) + 1 || !id_equal(&terms->parent, chain_hash(chain)))
        return FAIL(err, ERROR_MALFORMED, "the proposed policy does not follow those before it");
    return get_parent_pages(in, chain, err) && get_listed(in, proposal, err);
}

static bool unpack(struct span contents, struct proposal *proposal, struct error *err)
{
    struct reader in;
    if (!envelope_open(contents, FILE_PROPOSAL, &in, err))
        return false;
    proposal->chain.cluster = get_id(&in);
    switch (get_u8(&in)) {
    case PROPOSAL_OF_ENTRY:
        proposal->entry = entry_parse(get_blob(&in), err);
        return proposal->entry != NULL && (reader_done(&in) || fail_as_malformed(err));
    case PROPOSAL_OF_POLICY:
        return get_policy_parts(&in, proposal, err) && (reader_done(&in) || fail_as_malformed(err));
    default:
        return fail_as_malformed(err);
    }
}

bool proposal_decode(struct span text, struct proposal *proposal, struct error *err)
{
    struct buffer contents = {0};
    *proposal = (struct proposal){0};
    bool is_found = armour_open(text, PROPOSAL_LABEL, "proposal", "--proposal", &contents, err);
    bool ok = is_found && unpack(buffer_span(&contents), proposal, err);
    if (is_found && !ok && err->code != ERROR_VERSION)
        error_append(err, "; get a good copy");
    buffer_free(&contents);
    return ok;
}

bool proposal_load(const char *path, struct proposal *proposal, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read_up_to(path, ARMOURED_MAX, "proposal", &text, err) &&
              (proposal_decode(buffer_span(&text), proposal, err) || FAIL_IN(err, "%s", path));
    buffer_free(&text);
    return ok;
}

void proposal_free(struct proposal *proposal)
{
    chain_free(&proposal->chain);
    free(proposal->entry);
    free(proposal->policy);
    buffer_free(&proposal->endorsements);
    entry_set_free(&proposal->listed);
    manifest_free(&proposal->manifest);
    *proposal = (struct proposal){0};
}
