#include "dealer/cluster/new_key_file.h"

#include "dealer/cli/output_files.h"
#include "dealer/cluster/config_change.h"
#include "dealer/cluster/rate_wait.h"
#include "dealer/policy/sealing.h"

#include <stdio.h>

static void note_addresses(struct key_file *file)
{
    const struct roster *roster = &file->credentials.roster;
    FOR_EACH_NODE (i, roster->nodes) {
        struct endpoints endpoints;
        struct error ignored;
        if (endpoints_resolve(roster->node[i].address, &endpoints, &ignored))
            endpoints_format(&endpoints, file->known_addresses[i], KNOWN_ADDRESSES_SIZE);
    }
}

static bool open_rejection_secret(struct key_file *file, const struct cluster *cluster,
                                  struct error *err)
{
    for (size_t i = 0; i < cluster->signers.count; i++) {
        if (rejection_secret_open(&cluster->credentials.chain, &cluster->signers.files[i].identity,
                                  file->key.sealed_rejection_secret, &file->rejection_secret))
            return true;
    }
    return FAIL(err, ERROR_DENIED,
                "this identity cannot unseal the decryption secret of key %s; let the admins grant "
                "it, or use --allow sign",
                file->key.name);
}

bool client_file_make(struct key_file *file, const struct cluster *cluster,
                      const struct entry *key_entry, const struct identity *identity,
                      const char *name, unsigned rights, struct error *err)
{
    *file = (struct key_file){.rights = rights};
    if (!credentials_copy(&file->credentials, &cluster->credentials, err))
        return false;
    file->credentials.role = ROLE_CLIENT;
    file->credentials.identity = *identity;
    file->entry = entry_parse(key_entry->encoded, err);
    (void)snprintf(file->client_name, sizeof(file->client_name), "%s", name);
    return file->entry != NULL && key_entry_decode(&file->key, file->entry, err) &&
           key_file_choose_type(file, err) &&
           ((rights & RIGHT_DECRYPT) == 0 || open_rejection_secret(file, cluster, err));
}

bool client_file_encode(struct key_file *file, struct buffer *pem, struct error *err)
{
    note_addresses(file);
    return key_file_encode(file, pem, err);
}

void client_file_warn(const struct key_file *file, const char *path)
{
    if (credentials_format(&file->credentials) > 1)
        output_note("warning: %s holds a policy, which hermes.so 0.1.0 cannot read; upgrade the "
                    "host that will use it",
                    path);
}

static bool prepare_file(struct key_file *file, const struct arguments *arguments,
                         struct error *err)
{
    struct buffer pem = {0};
    const char *path = arguments->value[FLAG_OUT];
    bool ok = client_file_encode(file, &pem, err) &&
              output_prepare(path, buffer_span(&pem), has_flag(arguments, FLAG_FORCE), err);
    if (ok)
        client_file_warn(file, path);
    buffer_free(&pem);
    return ok;
}

struct entry *client_enrol(struct key_file *file, struct cluster *cluster,
                           const struct entry *key_entry, const char *name,
                           const struct arguments *arguments, struct error *err)
{
    struct identity identity;
    struct client_entry client = {
        .generation = change_generation(cluster, NULL),
        .key_id = key_entry->subject,
        .rights =
            has_flag(arguments, FLAG_ALLOW) ? (unsigned)arguments->number[FLAG_ALLOW] : RIGHT_SIGN,
        .rate = (uint32_t)arguments->number[FLAG_RATE],
    };
    (void)snprintf(client.name, sizeof(client.name), "%s", name);
    if (survey_count(&cluster->survey, ENTRY_CLIENT) >= CLUSTER_CLIENTS_MAX) {
        error_set(err, ERROR_BUSY,
                  "a cluster has room for %d clients; revoke some, or add another cluster",
                  CLUSTER_CLIENTS_MAX);
        return NULL;
    }
    bool ok = identity_generate(&identity, err) &&
              client_file_make(file, cluster, key_entry, &identity, name, client.rights, err) &&
              prepare_file(file, arguments, err);
    client.pin = identity.pin;
    wipe(&identity, sizeof(identity));
    return ok ? change_sign_client(cluster, &client, &key_entry->origin.owner, err) : NULL;
}

static bool met_rate_limit(const struct node_check *node_check)
{
    FOR_EACH_NODE (i, node_check->roster.nodes) {
        if (node_check->verdict[i].code == ERROR_RATE)
            return true;
    }
    return false;
}

static bool check_within_rate(struct combiner *combiner, const struct request *request,
                              struct node_check *node_check, struct error *err)
{
    for (unsigned waits = 0;;) {
        bool ok = combiner_check_nodes(combiner, request, node_check, err);
        if (!met_rate_limit(node_check) || !rate_wait(&waits))
            return ok;
    }
}

static bool try_within(millis timeout, struct key_file *file, struct node_check *node_check,
                       struct error *err)
{
    struct combiner_options options = COMBINER_DEFAULTS;
    options.is_patient = true;
    options.timeout = timeout;
    struct combiner *combiner = combiner_new(file, &options, err);
    if (combiner == NULL)
        return false;
    bool may_sign = (combiner_grant(combiner)->rights & RIGHT_SIGN) != 0;
    struct request request = public_key_trial_request(combiner_public_key(combiner), may_sign);
    struct buffer result = {0};
    bool ok = node_check != NULL ? check_within_rate(combiner, &request, node_check, err)
                                 : combiner_perform(combiner, &request, &result, err);
    buffer_free(&result);
    combiner_free(combiner);
    return ok;
}

bool client_try(struct key_file *file, struct node_check *node_check, struct error *err)
{
    return try_within(COMBINER_DEFAULTS.timeout, file, node_check, err);
}

bool client_confirm(const struct cluster *cluster, struct key_file *file, struct error *err)
{
    /* A new EC key has no stock, so this waits for a batch as well as for its own links. */
    if (try_within(calls_patience(&cluster->calls, COMBINER_DEFAULTS.timeout, 16), file, NULL, err))
        return true;
    error_append(err, "; read the nodes' logs, mend the faulty node and try again");
    return FAIL_IN(err, "the test operation failed");
}
