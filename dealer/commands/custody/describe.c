/* `describe` and `admin new`, which takes the description to another machine. */
#include "config/file.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/cluster/connect.h"
#include "dealer/cluster/explain.h"
#include "dealer/cluster/session.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/policy/description.h"
#include "dealer/policy/policy_change.h"
#include "dealer/policy/words.h"

#include <stdio.h>

/* A key file has only its newest policy, so the nodes are asked for all of them. */
static bool fetch_whole_chain(struct cluster *cluster, const char *address, struct error *err)
{
    struct chain *chain = &cluster->credentials.chain;
    uint64_t version = chain_version(chain);
    struct id hash = *chain_hash(chain);
    chain_free(chain);
    if (!cluster_connect(cluster, address, err) || !cluster_require_any(cluster, err))
        return false;
    return (chain_version(chain) >= version && !chain_contradicts(chain, version, &hash)) ||
           FAIL(err, ERROR_CONFLICT, "the nodes lack this key file's policy; use a role file");
}

static bool fetch(struct cluster *cluster, const char *address, struct error *err)
{
    const struct credentials *own = &cluster->credentials;
    if (own->role == ROLE_CLIENT && own->chain.newest != NULL)
        return fetch_whole_chain(cluster, address, err);
    if (!cluster_connect(cluster, address, err))
        return false;
    if (cluster_up(cluster) == 0 && cluster_denying(cluster, ALL_NODES) == 0) {
        output_note("warning: no node answers, so the description is only as new as this file");
        return true;
    }
    return cluster_require_any(cluster, err);
}

static bool write_description(const struct arguments *arguments, struct span pem, struct error *err)
{
    const char *out = arguments->value[FLAG_OUT];
    if (ensure_contents(arguments, out, pem)) {
        result_unchanged("%s is up to date", out);
        return true;
    }
    if (!output_check(arguments, NULL, err) ||
        !output_prepare(out, pem, has_flag(arguments, FLAG_FORCE), err) || !output_publish(err))
        return false;
    printf("Wrote %s, which holds no secret.\n", out);
    return true;
}

int command_describe(const struct arguments *arguments, struct error *err)
{
    struct cluster cluster = {0};
    struct buffer pem = {0};
    bool ok = cluster_load_any(&cluster, arguments, err) &&
              ensure_output_check(arguments, NULL, err) &&
              fetch(&cluster, arguments->value[FLAG_NODE], err) &&
              description_encode(&cluster.credentials, &pem, err) &&
              write_description(arguments, buffer_span(&pem), err);
    if (ok) {
        result_text("file", arguments->value[FLAG_OUT]);
        result_text("cluster", HEX(&cluster.credentials.chain.cluster));
        policy_report(&cluster.credentials.chain);
        print_policy_hash(&cluster.credentials.chain);
    }
    buffer_free(&pem);
    cluster_free(&cluster);
    return exit_status(ok);
}

static void report_admin(const struct arguments *arguments, const struct credentials *admin)
{
    puts(HEX(&admin->identity.pin));
    result_text("pin", HEX(&admin->identity.pin));
    result_text("file", arguments->value[FLAG_OUT]);
}

static bool make_admin(const struct arguments *arguments, struct credentials *admin,
                       struct error *err)
{
    struct encryption encryption = {0};
    admin->role = ROLE_ADMIN;
    bool ok = output_check(arguments, NULL, err) &&
              encryption_from_passout(&encryption, arguments, err) &&
              identity_generate(&admin->identity, err) &&
              identity_file_prepare(admin, &encryption, arguments, err) && output_publish(err);
    if (ok)
        report_admin(arguments, admin);
    wipe(&encryption, sizeof(encryption));
    return ok;
}

/* Even --force does not replace it, or a mistyped passphrase would cost an admin's only file. */
static bool keep_admin(const struct arguments *arguments, const struct id *cluster,
                       struct error *err)
{
    struct credentials found = {0};
    bool ok =
        ensure_role_file(arguments, arguments->value[FLAG_OUT], ROLE_ADMIN, cluster, &found, err);
    if (ok) {
        report_admin(arguments, &found);
        result_changed(false);
    } else {
        error_append(err, "; for a new identity, choose another --out");
    }
    credentials_free(&found);
    return ok;
}

int command_admin_new(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->value[FLAG_CLUSTER];
    struct buffer text = {0};
    struct credentials admin = {0};
    bool ok = file_read_up_to(path, 2 * FILE_MAX, "cluster description", &text, err) &&
              (description_decode(buffer_span(&text), &admin, err) || FAIL_IN(err, "%s", path)) &&
              (ensure_finds(arguments, arguments->value[FLAG_OUT])
                   ? keep_admin(arguments, &admin.chain.cluster, err)
                   : make_admin(arguments, &admin, err));
    credentials_free(&admin);
    buffer_free(&text);
    return exit_status(ok);
}
