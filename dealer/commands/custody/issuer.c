/* `issuer add` and `issuer remove`. */
#include "dealer/cli/result.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/ensure/proposals.h"
#include "dealer/policy/policy_change.h"

#include <inttypes.h>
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

static uint32_t keys_max_of(const struct arguments *arguments)
{
    return has_flag(arguments, FLAG_MAX_KEYS) ? (uint32_t)arguments->number[FLAG_MAX_KEYS]
                                              : DEFAULT_KEYS_MAX;
}

static bool keep(const struct policy_edit *edit, const struct policy_issuer *issuer,
                 struct error *err)
{
    const struct arguments *arguments = edit->arguments;
    if (strcmp(issuer->prefix, arguments->value[FLAG_PREFIX]) != 0 ||
        issuer->keys_max != keys_max_of(arguments)) {
        error_set(err, ERROR_CONFLICT, "it has --prefix %s and --max-keys %" PRIu32, issuer->prefix,
                  issuer->keys_max);
    } else if (ensure_identity(arguments, ROLE_ISSUER, &edit->cluster.credentials.chain.cluster,
                               &issuer->pin, err)) {
        result_unchanged("%s is the file of issuer %s", arguments->value[FLAG_OUT], issuer->name);
        return true;
    }
    error_append(err, "; to replace it, first run 'hermes-dealer issuer remove %s'", issuer->name);
    return FAIL_IN(err, "issuer %s is not as asked", issuer->name);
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
    issuer->keys_max = keys_max_of(arguments);
    return true;
}

/* A new pin would differ from the proposed one, so this takes that one, if --out has it. */
static bool is_proposed(struct policy_edit *edit, const char *name)
{
    struct policy_terms proposed;
    struct error ignored;
    if (!ensure_proposed_terms(&edit->cluster, edit->arguments, &proposed))
        return false;
    unsigned at = find(&proposed, name);
    if (at == proposed.issuer_count ||
        !ensure_identity(edit->arguments, ROLE_ISSUER, &edit->cluster.credentials.chain.cluster,
                         &proposed.issuers[at].pin, &ignored))
        return false;
    struct id *pin = &edit->terms.issuers[find(&edit->terms, name)].pin;
    *pin = proposed.issuers[at].pin;
    bool is_same = policy_edit_is_needless(edit);
    *pin = edit->issuer.pin;
    return is_same;
}

int command_issuer_add(const struct arguments *arguments, struct error *err)
{
    const char *name = arguments->operands[0];
    const char *out = arguments->value[FLAG_OUT];
    if (!name_check(name, "issuer", err))
        return EX_USAGE;
    struct policy_edit edit = {.arguments = arguments};
    bool ok = policy_edit_begin(&edit, err);
    unsigned at = find(&edit.terms, name);
    result_text("issuer", name);
    result_text("file", out);
    if (ok && has_flag(arguments, FLAG_ENSURE) && at < edit.terms.issuer_count)
        return policy_edit_end(&edit, keep(&edit, &edit.terms.issuers[at], err));
    ok = ok && add(&edit, name, err);
    if (ok && is_proposed(&edit, name))
        return policy_edit_end(&edit, true);
    ok = ok && policy_edit_commit(&edit, err);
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
    bool ok = policy_edit_begin(&edit, err);
    result_text("issuer", name);
    if (ok && has_flag(arguments, FLAG_ENSURE) &&
        find(&edit.terms, name) == edit.terms.issuer_count) {
        result_unchanged("there is no issuer %s", name);
        return policy_edit_end(&edit, true);
    }
    ok = ok && drop(&edit.terms, name, err) &&
         (policy_edit_is_needless(&edit) || policy_edit_commit(&edit, err));
    if (ok && !edit.cluster.is_proposing)
        printf("Removed issuer %s. Its keys and their key files keep working, under the admins.\n",
               name);
    return policy_edit_end(&edit, ok);
}
