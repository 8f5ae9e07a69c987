/*
 * Proposals, descriptions, and role files that hold policies or are encrypted. The first byte picks
 * which, and whether the rest is text or gets a right checksum and armour first.
 */
#include "fuzz.h"

#include "config/envelope.h"
#include "config/pem.h"
#include "dealer/cli/armour.h"
#include "dealer/cli/identity_file.h"
#include "dealer/policy/description.h"
#include "dealer/policy/propose.h"
#include "dealer/policy/review.h"
#include "world/policy.h"

#include <stdlib.h>

enum kind {
    PROPOSAL,
    DESCRIPTION,
    ROLE,
    ENCRYPTED_ROLE,
    KIND_COUNT
};

static const char *const labels[] = {PROPOSAL_LABEL, DESCRIPTION_LABEL, ROLE_FILE_LABEL,
                                     ENCRYPTED_ROLE_LABEL};
static const struct sim_policy wish = {.admins = 7, .quorum = 2, .issuers = 1, .keys_max = 1};
/* Stands in for what Argon2id would derive, which is too slow to fuzz. */
static const struct encryption encryption = {.is_on = true, .key = {{1}}};

static struct sim *simulation(void)
{
    static struct sim *sim;
    if (sim == NULL) {
        sim = fuzz_cluster(KEY_T_RSA);
        sim_set_policy(sim, wish, sim->host[1].credentials.roster.nodes);
    }
    return sim;
}

/* A session of a leaving admin that has reached no node. It lasts as long as the process. */
static struct roster_edit *session(void)
{
    static const struct arguments no_flags;
    static struct roster_edit edit = {.arguments = &no_flags};
    struct credentials *own = &edit.cluster.credentials;
    struct error err;
    if (own->roster_entry == NULL) {
        own->role = ROLE_ADMIN;
        own->identity = simulation()->admin;
        sim_require(chain_copy(&own->chain, &simulation()->chain, &err) &&
                        roster_of_policy(&own->roster, &own->roster_entry, own->chain.newest, &err),
                    &err);
        edit.cluster.survey.chain = &own->chain;
    }
    return &edit;
}

static bool read_proposal(struct span text, struct error *err)
{
    struct proposal proposal;
    struct entry_review review;
    struct roster_edit *edit = session();
    bool ok = proposal_decode(text, &proposal, err) &&
              (proposal.policy != NULL ? review_policy(&edit->cluster, &proposal, err)
                                       : review_entry(edit, proposal.entry, &review, err));
    if (ok)
        (void)proposal_is_signed(&proposal, &edit->cluster.credentials.chain);
    proposal_free(&proposal);
    return ok;
}

static bool read_credentials(enum kind kind, struct span text, struct error *err)
{
    struct credentials credentials = {0};
    struct encryption stated = encryption;
    struct buffer contents = {0};
    struct span sealed;
    bool ok = kind == DESCRIPTION ? description_decode(text, &credentials, err)
                                  : armour_open(text, labels[kind], "file", "", &contents, err);
    if (ok && kind == ROLE)
        ok = role_file_unpack(buffer_span(&contents), &credentials, err);
    else if (ok && kind == ENCRYPTED_ROLE)
        ok = encrypted_role_parse(buffer_span(&contents), &stated, &sealed, err) &&
             encrypted_role_open(sealed, &stated, &credentials, err);
    credentials_free(&credentials);
    buffer_free(&contents);
    return ok;
}

bool fuzz_one(struct span input)
{
    struct error err = {0};
    struct buffer contents = {0};
    struct buffer text = {0};
    struct buffer rewritten = {0};
    struct reader in = reader_of(input);
    unsigned form = get_u8(&in);
    enum kind kind = form % KIND_COUNT;
    put_span(form / KIND_COUNT % 2 == 0 ? &text : &contents, in.rest);
    if (contents.len > 0)
        sim_require(envelope_end(&contents, &err) &&
                        pem_write(&text, "", labels[kind], buffer_span(&contents), &err),
                    &err);
    bool ok = kind == PROPOSAL ? read_proposal(buffer_span(&text), &err)
                               : read_credentials(kind, buffer_span(&text), &err);
    if (!ok)
        fuzz_check_error(&err);
    armour_replace(buffer_span(&text), labels[kind], input, &rewritten);
    buffer_free(&rewritten);
    buffer_free(&contents);
    buffer_free(&text);
    return ok;
}

/* Both forms. Frees the file. */
static void seed(enum kind kind, struct buffer *pem)
{
    struct buffer input = {0};
    put_u8(&input, kind);
    put_span(&input, buffer_span(pem));
    fuzz_seed(&input);
    put_u8(&input, KIND_COUNT + kind);
    if (!pem_read(buffer_span(pem), labels[kind], &input))
        abort();
    buffer_truncate(&input, input.len - ID_LEN);
    fuzz_seed(&input);
    buffer_free(pem);
}

static void seed_proposal(struct proposal *proposal)
{
    struct error err;
    struct buffer pem = {0};
    sim_require(proposal_encode(proposal, &pem, &err), &err);
    seed(PROPOSAL, &pem);
    proposal_free(proposal);
}

static void seed_roster_proposal(const struct credentials *own)
{
    struct entry fields = *own->roster_entry;
    fields.generation++;
    fields.origin = (struct entry_origin){SIGNER_QUORUM, .policy = *chain_hash(&own->chain)};
    seed_proposal(&(struct proposal){.chain.cluster = own->chain.cluster,
                                     .entry = sim_sign_as(simulation(), &fields, 1)});
}

static void seed_policy_proposal(const struct credentials *own)
{
    struct error err;
    struct proposal proposal = {0};
    const struct sim *sim = simulation();
    struct policy_terms terms = own->chain.newest->terms;
    terms.version++;
    terms.parent = *chain_hash(&own->chain);
    sim_require(
        chain_copy(&proposal.chain, &own->chain, &err) &&
            manifest_take_page(&proposal.chain.manifest, &own->chain.newest->terms,
                               buffer_span(&sim->chain.manifest.pages[0]), NULL, &err) &&
            entry_set_add(&proposal.listed, own->roster_entry->encoded, &err) &&
            entry_set_add(&proposal.listed, sim->keys[0]->deal->fields.key_entry->encoded, &err) &&
            entry_set_list(&proposal.listed, &proposal.manifest, &terms, &err),
        &err);
    struct policy *draft = policy_draft(&terms, &err);
    proposal.policy = draft != NULL ? policy_add_signature(draft, &own->identity, &err) : NULL;
    if (proposal.policy == NULL ||
        !signatures_add(NO_BYTES, &own->identity, &draft->proposal_hash, &proposal.endorsements))
        abort();
    free(draft);
    seed_proposal(&proposal);
}

void fuzz_make_seeds(void)
{
    struct error err;
    struct buffer pem = {0};
    const struct credentials *own = &session()->cluster.credentials;
    seed_roster_proposal(own);
    seed_policy_proposal(own);
    sim_require(description_encode(own, &pem, &err), &err);
    seed(DESCRIPTION, &pem);
    sim_require(role_file_encode(own, &pem, &err), &err);
    seed(ROLE, &pem);
    sim_require(identity_file_encode(own, &encryption, &pem, &err), &err);
    seed(ENCRYPTED_ROLE, &pem);
}
