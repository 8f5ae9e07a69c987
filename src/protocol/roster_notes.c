#include "protocol/roster_notes.h"

#include "config/key_entry.h"
#include "crypto/hash.h"

#include <stdlib.h>
#include <string.h>

static uint64_t higher(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t lower(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

bool past_roster_of(const struct roster *roster, struct past_roster *past)
{
    *past = (struct past_roster){.generation = roster->generation, .since = roster->generation};
    FOR_EACH_NODE (i, roster->nodes) {
        const char *address = roster->node[i].address;
        if (!hash_in_domain("hermes address",
                            (struct span){(const uint8_t *)address, strlen(address)},
                            &past->addresses[past->count++]))
            return false;
    }
    return true;
}

node_set past_roster_reach(const struct past_roster *past, const struct roster *present,
                           const struct past_roster *hashed)
{
    node_set reach = 0;
    const struct id *address = hashed->addresses;
    FOR_EACH_NODE (i, present->nodes) {
        for (unsigned n = 0; n < past->count; n++)
            reach |= id_compare_var(&past->addresses[n], address) == 0 ? node_bit(i) : 0;
        address++;
    }
    return reach;
}

static bool add_past(struct roster_notes *notes, const struct past_roster *past)
{
    if (notes->rosters == NULL &&
        (notes->rosters = calloc(PAST_ROSTERS_MAX + 1, sizeof(*past))) == NULL)
        return false;
    unsigned at = 0;
    while (at < notes->count && notes->rosters[at].generation < past->generation)
        at++;
    struct past_roster *place = &notes->rosters[at];
    if (at < notes->count && place->generation == past->generation) {
        place->since = higher(place->since, past->since);
        place->until = higher(place->until, past->until);
        return true;
    }
    memmove(place + 1, place, (notes->count - at) * sizeof(*past));
    *place = *past;
    if (notes->count == PAST_ROSTERS_MAX)
        memmove(notes->rosters, notes->rosters + 1, notes->count * sizeof(*past));
    else
        notes->count++;
    return true;
}

bool roster_notes_add(struct roster_notes *notes, const struct roster *roster, uint64_t since,
                      uint64_t until)
{
    struct past_roster past;
    if (!past_roster_of(roster, &past))
        return false;
    past.since = higher(past.since, since);
    past.until = until;
    return add_past(notes, &past);
}

bool roster_notes_add_update(struct roster_notes *notes, const struct id *pin, uint64_t generation)
{
    if (notes->updates.count >= CLUSTER_CLIENTS_MAX && table_find(&notes->updates, pin) == NULL)
        return true;
    struct file_update *update = table_find_or_add(&notes->updates, pin, sizeof(*update));
    if (update != NULL)
        update->generation = higher(update->generation, generation);
    return update != NULL;
}

void roster_notes_prune(struct roster_notes *notes, update_filter *keeps, const void *context)
{
    for (size_t i = notes->updates.count; i-- > 0;) {
        struct file_update *update = notes->updates.rows[i];
        if (keeps(context, &update->pin))
            continue;
        table_remove(&notes->updates, &update->pin);
        free(update);
    }
}

void roster_notes_free(struct roster_notes *notes)
{
    for (size_t i = 0; i < notes->updates.count; i++)
        free(notes->updates.rows[i]);
    table_free(&notes->updates);
    free(notes->rosters);
    *notes = (struct roster_notes){0};
}

void put_roster_notes(struct buffer *out, const struct roster_notes *notes, update_filter *shows,
                      const void *context)
{
    put_u8(out, notes->count);
    for (unsigned i = 0; i < notes->count; i++) {
        const struct past_roster *past = &notes->rosters[i];
        put_u64(out, past->generation);
        put_u64(out, past->since);
        put_u64(out, past->until);
        put_u8(out, past->count);
        for (unsigned n = 0; n < past->count; n++)
            put_id(out, &past->addresses[n]);
    }
    for (size_t i = 0; i < notes->updates.count; i++) {
        const struct file_update *update = notes->updates.rows[i];
        if (shows != NULL && !shows(context, &update->pin))
            continue;
        put_id(out, &update->pin);
        put_u64(out, update->generation);
    }
}

static void get_past(struct reader *in, struct past_roster *past)
{
    *past = (struct past_roster){.generation = get_u64(in)};
    past->since = get_u64(in);
    past->until = get_u64(in);
    past->count = get_u8(in);
    reader_require(in, past->count <= MAX_NODES);
    for (unsigned n = 0; !in->failed && n < past->count; n++)
        past->addresses[n] = get_id(in);
}

static bool get_notes(struct reader *in, uint64_t newest, struct roster_notes *notes,
                      struct error *err)
{
    for (unsigned left = get_u8(in); left > 0; left--) {
        struct past_roster past;
        get_past(in, &past);
        if (!in->failed && past.generation <= newest && !add_past(notes, &past))
            return FAIL_MEMORY(err);
    }
    while (reader_has_more(in)) {
        struct id pin = get_id(in);
        uint64_t generation = get_u64(in);
        if (!in->failed && generation <= newest &&
            !roster_notes_add_update(notes, &pin, generation))
            return FAIL_MEMORY(err);
    }
    return reader_done(in) || FAIL(err, ERROR_MALFORMED, "the notes on rosters are malformed");
}

bool roster_notes_decode(struct roster_notes *notes, struct span encoded, uint64_t newest,
                         struct error *err)
{
    struct reader in = reader_of(encoded);
    if (get_notes(&in, newest, notes, err))
        return true;
    roster_notes_free(notes);
    return false;
}

static bool is_same_roster(const struct past_roster *a, const struct past_roster *b)
{
    return a->generation == b->generation && a->count == b->count &&
           memcmp(a->addresses, b->addresses, a->count * sizeof(*a->addresses)) == 0;
}

static bool add_common_past(struct roster_notes *notes, struct past_roster past,
                            const struct roster_notes *witness)
{
    for (unsigned i = 0; i < witness->count; i++) {
        const struct past_roster *other = &witness->rosters[i];
        if (!is_same_roster(&past, other))
            continue;
        past.since = lower(past.since, other->since);
        past.until = lower(past.until, other->until);
        return add_past(notes, &past);
    }
    return true;
}

bool roster_notes_add_common(struct roster_notes *notes, const struct roster_notes *a,
                             const struct roster_notes *b)
{
    bool ok = true;
    for (unsigned i = 0; ok && i < a->count; i++)
        ok = add_common_past(notes, a->rosters[i], b);
    for (size_t i = 0; ok && i < a->updates.count; i++) {
        const struct file_update *update = a->updates.rows[i];
        const struct file_update *other = table_find(&b->updates, &update->pin);
        ok = other == NULL || roster_notes_add_update(notes, &update->pin,
                                                      lower(update->generation, other->generation));
    }
    return ok;
}

const struct past_roster *roster_notes_find(const struct roster_notes *notes, const struct id *pin,
                                            uint64_t granted, bool *is_certain)
{
    const struct file_update *update = table_find(&notes->updates, pin);
    *is_certain = false;
    for (unsigned i = notes->count; i-- > 0;) {
        const struct past_roster *past = &notes->rosters[i];
        if (update != NULL && past->generation <= update->generation) {
            *is_certain = past->generation == update->generation;
            return past;
        }
        if (update == NULL && past->since <= granted) {
            *is_certain = granted < past->until || i + 1 == notes->count;
            return past;
        }
    }
    return NULL;
}
