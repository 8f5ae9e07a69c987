/* `issuer add` and `issuer remove`. */
#include "dealer/commands/commands.h"
#include "dealer/policy/policy_change.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_KEYS_MAX 100

/* Its position, or the number of issuers. */
static unsigned find(const struct policy_terms *terms, const char *name)
{
    unsigned at = 0;
    while (at < terms->issuer_count && strcmp(terms->issuers[at].name, name) != 0)
        at++;
    return at;
}

static bool add(struct policy_edit *edit, const char *name, struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    struct policy_terms *terms = &edit->terms;
    if (find(terms, name) < terms->issuer_count)
        return FAIL(err, ERROR_CONFLICT,
                    "there is already an issuer named %s; choose another name, or remove it first",
                    name);
    if (terms->issuer_count == ISSUERS_MAX)
        return FAIL(err, ERROR_CONFLICT, "a policy has at most %d issuers; remove one first",
                    ISSUERS_MAX);
    if (!identity_generate(&edit->issuer, err))
        return false;
    struct policy_issuer *issuer = &terms->issuers[terms->issuer_count++];
    (void)snprintf(issuer->name, sizeof(issuer->name), "%s", name);
    (void)snprintf(issuer->prefix, sizeof(issuer->prefix), "%s", arguments->value[FLAG_PREFIX]);
    issuer->pin = edit->issuer.pin;
    issuer->keys_max = has_flag(arguments, FLAG_MAX_KEYS)
                           ? (uint32_t)arguments->number[FLAG_MAX_KEYS]
                           : DEFAULT_KEYS_MAX;
    return true;
}

int command_issuer_add(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    const char *out = arguments->value[FLAG_OUT];
    if (!name_check(name, "issuer", err))
        return EX_USAGE;
    struct policy_edit edit = {.arguments = arguments};
    bool ok =
        policy_edit_begin(&edit, err) && add(&edit, name, err) && policy_edit_commit(&edit, err);
    if (ok && edit.cluster.is_proposing)
        printf("Wrote %s. Once the proposal is approved, run 'hermes-dealer update %s --out %s "
               "--force'.\n",
               out, out, out);
    else if (ok)
        printf("Added issuer %s. Move %s to the host that renews certificates.\n", name, out);
    return policy_edit_end(&edit, ok);
}

static bool drop(struct policy_terms *terms, const char *name, struct error *err)
{
    unsigned at = find(terms, name);
    if (at == terms->issuer_count)
        return FAIL(err, ERROR_ARGUMENT,
                    "there is no issuer named %s; 'hermes-dealer policy show' lists them", name);
    terms->issuer_count--;
    memmove(&terms->issuers[at], &terms->issuers[at + 1],
            (terms->issuer_count - at) * sizeof(terms->issuers[0]));
    return true;
}

int command_issuer_remove(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    if (!name_check(name, "issuer", err))
        return EX_USAGE;
    struct policy_edit edit = {.arguments = arguments};
    bool ok = policy_edit_begin(&edit, err) && drop(&edit.terms, name, err) &&
              policy_edit_commit(&edit, err);
    if (ok && !edit.cluster.is_proposing)
        printf("Removed issuer %s. Its keys and their key files keep working, under the admins.\n",
               name);
    return policy_edit_end(&edit, ok);
}
