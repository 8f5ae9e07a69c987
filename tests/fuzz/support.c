#include "fuzz.h"

#include "world/forgery.h"

#include "config/envelope.h"
#include "protocol/roster_notes.h"

#include <stdlib.h>

struct sim *fuzz_cluster(enum fuzz_key kind)
{
    static const enum key_family families[KEY_KIND_COUNT] = {FAMILY_RSA, FAMILY_RSA, FAMILY_EC,
                                                             FAMILY_ED25519};
    FILE *trace = getenv("HERMES_FUZZ_TRACE") != NULL ? stderr : NULL;
    struct sim *sim = sim_new(&(struct sim_options){.seed = 1, .nodes = 3, .trace = trace});
    (void)sim_split(sim, families[kind], kind == KEY_D_RSA ? 3 : 2);
    return sim;
}

void fuzz_give_notes(struct sim *sim)
{
    struct error err;
    struct roster_notes notes = {0};
    struct buffer body = {0};
    if (!roster_notes_add(&notes, &sim->roster, 0, 0) ||
        !roster_notes_add_update(&notes, &sim->keys[0]->client, 0))
        abort();
    put_roster_notes(&body, &notes, NULL, NULL);
    roster_notes_free(&notes);
    sim_require(sim_request(sim, &sim->admin.pin, 1, MESSAGE_ROSTER_NOTES, &body, &err), &err);
}

void fuzz_cluster_free(struct sim *sim)
{
    struct error err;
    sim_require(sim_ok(sim) || FAIL(&err, ERROR_INTERNAL, "%s", sim->failure), &err);
    sim_free(sim);
}

void fuzz_check_error(const struct error *err)
{
    if (err->code == ERROR_NONE || err->code >= ERROR_CODE_COUNT || err->text[0] == '\0')
        abort();
}

static void sign_if_entry(uint8_t *start, size_t room, const struct identity *admin)
{
    struct error err;
    struct reader in = reader_of((struct span){start, room});
    struct span encoded = get_blob(&in);
    struct entry *entry = in.failed ? NULL : entry_parse(encoded, &err);
    if (entry != NULL && entry->origin.signer == SIGNER_FIRST_ADMIN &&
        !entry_is_valid(entry, &(struct chain){.cluster = admin->pin}, &err) &&
        !identity_sign(admin, &entry->hash, start + (room - in.rest.len - SIGNATURE_LEN)))
        abort();
    free(entry);
}

/* An entry is always a blob, so a length of less than 2^16 comes before its format number. */
void fuzz_sign_entries(struct buffer *bytes, const struct identity *admin)
{
    for (size_t at = 0; at + SIGNATURE_LEN < bytes->len; at++) {
        uint8_t *start = bytes->data + at;
        if (start[0] == 0 && start[1] == 0 && start[4] == ENTRY_FORMAT)
            sign_if_entry(start, bytes->len - at, admin);
    }
}

void fuzz_seal(struct buffer *file, struct span contents, const struct identity *admin)
{
    struct error err;
    put_span(file, contents);
    fuzz_sign_entries(file, admin);
    sim_require(envelope_end(file, &err), &err);
}
