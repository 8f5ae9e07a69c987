#include "aux-daemon/net/attached.h"

#include "node/roles.h"

#include <stdlib.h>

/* How many pins are looked at in search of one that is of no use. */
#define FORGET_TRIES 8

static bool is_client(const struct attached *attached, const struct id *pin)
{
    keyring_lock(attached->ring);
    enum role role = keyring_role(attached->ring, pin);
    keyring_unlock(attached->ring);
    return role == ROLE_CLIENT;
}

static bool is_in_config(const struct attached *attached, const struct id *pin)
{
    keyring_lock(attached->ring);
    bool is_named = keyring_names_pin(attached->ring, pin);
    keyring_unlock(attached->ring);
    return is_named;
}

static bool is_full(const struct attached *attached)
{
    return attached->pins.count >=
           (attached->totals->pins < ATTACHED_MAX ? ATTACHED_PER_LINK_MAX : ATTACHED_PER_LINK_MIN);
}

/* A valid key file may be what keeps the link open, so it gives way only to another. */
static bool forget_one(struct attached *attached, bool for_client)
{
    for (unsigned tries = 1; tries <= FORGET_TRIES; tries++) {
        struct id *pin = attached->pins.rows[attached->next_to_forget++ % attached->pins.count];
        if (!is_client(attached, pin) || (for_client && tries == FORGET_TRIES)) {
            table_remove(&attached->pins, pin);
            free(pin);
            attached->totals->pins--;
            return true;
        }
    }
    return false;
}

static void remember(struct attached *attached, const struct id *pin, bool is_valid)
{
    if ((!is_full(attached) || forget_one(attached, is_valid)) &&
        table_find_or_add(&attached->pins, pin, sizeof(*pin)) != NULL)
        attached->totals->pins++;
}

static bool allow_unknown_proof(struct attached *attached)
{
    if (attached->unknown_proofs == UNKNOWN_PROOFS_MAX ||
        attached->totals->unknown_proofs == UNKNOWN_PROOFS_IN_ALL_MAX)
        return false;
    attached->unknown_proofs++;
    attached->totals->unknown_proofs++;
    return true;
}

enum attach_verdict attached_check(struct attached *attached, const struct attachment *attachment)
{
    const struct id *pin = &attachment->pin;
    if (!attachment->has_proof)
        return ATTACH_FALSE;
    bool is_valid = is_client(attached, pin);
    if (table_find(&attached->pins, pin) == NULL) {
        /* The config bounds the revoked pins, and each is verified once if there is room for it. */
        bool is_named = is_valid || is_in_config(attached, pin);
        if (!is_valid && (is_full(attached) || !is_named) && !allow_unknown_proof(attached))
            return ATTACH_UNCHECKED;
        if (!attachment_verify(attachment, &attached->exporter))
            return ATTACH_FALSE;
        /* Made-up pins must not take the room of other links' key files. */
        if (is_named || attached->pins.count < ATTACHED_PER_LINK_MIN)
            remember(attached, pin, is_valid);
    }
    return is_valid ? ATTACH_CLIENT : ATTACH_OTHER;
}

const struct id *attached_find_client(const struct attached *attached)
{
    for (size_t i = 0; i < attached->pins.count; i++) {
        if (is_client(attached, attached->pins.rows[i]))
            return attached->pins.rows[i];
    }
    return NULL;
}

void attached_renew_allowance(struct attached *attached)
{
    attached->unknown_proofs = 0;
}

void attached_free(struct attached *attached)
{
    for (size_t i = 0; i < attached->pins.count; i++)
        free(attached->pins.rows[i]);
    attached->totals->pins -= attached->pins.count;
    table_free(&attached->pins);
}
