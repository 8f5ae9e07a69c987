/* `describe` and `admin new`, which takes the description to another machine. */
#include "config/file.h"
#include "dealer/cli/output_files.h"
#include "dealer/cluster/session.h"
#include "dealer/commands/commands.h"
#include "dealer/policy/description.h"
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

int command_describe(const struct arguments *arguments, struct error *err)
{
    const char *out = arguments->value[FLAG_OUT];
    struct cluster cluster = {0};
    struct buffer pem = {0};
    bool ok = cluster_load_any(&cluster, arguments, err) && output_check(arguments, NULL, err) &&
              fetch(&cluster, arguments->value[FLAG_NODE], err) &&
              description_encode(&cluster.credentials, &pem, err) &&
              output_prepare(out, buffer_span(&pem), has_flag(arguments, FLAG_FORCE), err) &&
              output_publish(err);
    if (ok) {
        printf("Wrote %s, which holds no secret.\n", out);
        print_policy_hash(&cluster.credentials.chain);
    }
    buffer_free(&pem);
    cluster_free(&cluster);
    return exit_status(ok);
}

int command_admin_new(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->value[FLAG_CLUSTER];
    struct buffer text = {0};
    struct credentials admin = {0};
    struct encryption encryption = {0};
    bool ok = file_read_up_to(path, 2 * FILE_MAX, "cluster description", &text, err) &&
              (description_decode(buffer_span(&text), &admin, err) || FAIL_IN(err, "%s", path)) &&
              output_check(arguments, NULL, err) &&
              encryption_from_passout(&encryption, arguments, err) &&
              identity_generate(&admin.identity, err);
    admin.role = ROLE_ADMIN;
    ok = ok && identity_file_prepare(&admin, &encryption, arguments, err) && output_publish(err);
    if (ok)
        puts(HEX(&admin.identity.pin));
    wipe(&encryption, sizeof(encryption));
    credentials_free(&admin);
    buffer_free(&text);
    return exit_status(ok);
}
