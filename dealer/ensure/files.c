#include "dealer/ensure/files.h"

#include "config/file.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define ROLE_PATH_SIZE (PATH_MAX + 2 * NAME_SIZE)

bool ensure_output_check(const struct arguments *arguments, const char *source, struct error *err)
{
    return has_flag(arguments, FLAG_ENSURE) || output_check(arguments, source, err);
}

bool ensure_finds(const struct arguments *arguments, const char *path)
{
    struct stat status;
    return has_flag(arguments, FLAG_ENSURE) && lstat(path, &status) == 0;
}

bool ensure_finds_file(const struct arguments *arguments, const char *path)
{
    struct stat status;
    return has_flag(arguments, FLAG_ENSURE) && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool ensure_contents(const struct arguments *arguments, const char *path, struct span contents)
{
    struct buffer found = {0};
    struct error ignored;
    bool same = ensure_finds_file(arguments, path) &&
                file_read_up_to(path, 2 * FILE_MAX, "file", &found, &ignored) &&
                span_equal_var(buffer_span(&found), contents);
    buffer_free(&found);
    return same;
}

bool ensure_role_file_with(const struct arguments *arguments, const char *path,
                           struct passins *passins, enum role role, const struct id *cluster,
                           struct credentials *found, struct error *err)
{
    struct encryption encryption = {0};
    if (!ensure_finds_file(arguments, path))
        return FAIL(err, ERROR_FILE, "%s is missing", path);
    bool ok = identity_file_load(path, passins, found, &encryption, err);
    bool is_encrypted = encryption.is_on;
    wipe(&encryption, sizeof(encryption));
    if (!ok)
        return false;
    if (found->role != role || (cluster != NULL && !id_equal(&found->chain.cluster, cluster)))
        return FAIL(err, ERROR_CONFLICT, "%s is no %s file of this cluster", path, role_name(role));
    return is_encrypted || !has_flag(arguments, FLAG_PASSOUT) ||
           FAIL(err, ERROR_CONFLICT, "%s is not encrypted, which 'update --passout' changes", path);
}

bool ensure_role_file(const struct arguments *arguments, const char *path, enum role role,
                      const struct id *cluster, struct credentials *found, struct error *err)
{
    const struct arguments opening = {.value[FLAG_PASSIN] = arguments->value[FLAG_PASSOUT]};
    struct passins passins = {.arguments = &opening, .flag = "--passout"};
    return ensure_role_file_with(arguments, path, &passins, role, cluster, found, err);
}

bool ensure_identity(const struct arguments *arguments, enum role role, const struct id *cluster,
                     const struct id *pin, struct error *err)
{
    const char *path = arguments->value[FLAG_OUT];
    struct credentials found = {0};
    bool ok = ensure_role_file(arguments, path, role, cluster, &found, err) &&
              (id_equal(&found.identity.pin, pin) ||
               FAIL(err, ERROR_CONFLICT, "%s holds another identity", path));
    credentials_free(&found);
    return ok;
}

static bool check_same_nodes(const struct roster *have, const struct roster *asked,
                             struct error *err)
{
    char names[NAME_LIST_SIZE];
    bool same_names = set_size(have->nodes) == set_size(asked->nodes);
    FOR_EACH_NODE (i, have->nodes) {
        const struct roster_node *node = &have->node[i];
        unsigned at = roster_find_name(asked, node->name);
        same_names = same_names && at != 0;
        if (at != 0 && strcmp(asked->node[at].address, node->address) != 0)
            return FAIL(err, ERROR_CONFLICT,
                        "its node %s is at %s; change that with 'hermes-dealer node move'",
                        node->name, node->address);
    }
    return same_names ||
           FAIL(err, ERROR_CONFLICT, "its nodes are %s; change them with 'hermes-dealer node'",
                roster_names(have, have->nodes, names));
}

/* `init` says to move these files to their hosts, so one that is absent is no fault. */
static bool is_moved_away(const struct arguments *arguments, const char *path)
{
    if (ensure_finds(arguments, path))
        return false;
    result_append("absent", json_of_text(path));
    printf("%s is absent, and taken to be on its host.\n", path);
    return true;
}

static bool is_about_passphrase(const struct error *err)
{
    return err->code == ERROR_ARGUMENT || err->code == ERROR_DENIED;
}

/* `node` is NULL for cron. A file that replaced the first has a newer roster than the admin's. */
static bool check_member(struct passins *passins, const struct credentials *admin, const char *node,
                         struct error *err)
{
    const struct arguments *arguments = passins->arguments;
    char path[ROLE_PATH_SIZE];
    struct credentials found = {0};
    enum role role = node != NULL ? ROLE_NODE : ROLE_CRON;
    (void)snprintf(path, sizeof(path), "%s/%s%s.pem", arguments->value[FLAG_OUT],
                   node != NULL ? "node-" : "cron", node != NULL ? node : "");
    if (is_moved_away(arguments, path))
        return true;
    bool ok =
        ensure_role_file_with(arguments, path, passins, role, &admin->chain.cluster, &found, err);
    const struct roster *roster =
        found.roster.generation > admin->roster.generation ? &found.roster : &admin->roster;
    const struct id *pin =
        node != NULL ? &roster->node[roster_find_name(roster, node)].pin : &roster->cron;
    ok = ok && (id_equal(&found.identity.pin, pin) ||
                FAIL(err, ERROR_CONFLICT, "%s holds another identity", path));
    if (!ok && !is_about_passphrase(err))
        error_append(err, "; put the right file back, or make one with 'hermes-dealer %s replace'",
                     role_name(role));
    credentials_free(&found);
    return ok;
}

bool ensure_cluster_files(const struct arguments *arguments, const struct roster *asked,
                          struct credentials *admin, struct error *err)
{
    char path[ROLE_PATH_SIZE];
    (void)snprintf(path, sizeof(path), "%s/admin.pem", arguments->value[FLAG_OUT]);
    struct passins passins = {.arguments = arguments};
    bool ok = ensure_role_file_with(arguments, path, &passins, ROLE_ADMIN, NULL, admin, err);
    if (!ok && !is_about_passphrase(err))
        error_append(err, "; put the right file back, or choose another --out");
    ok = ok && check_same_nodes(&admin->roster, asked, err) &&
         check_member(&passins, admin, NULL, err);
    FOR_EACH_NODE (i, asked->nodes)
        ok = ok && check_member(&passins, admin, asked->node[i].name, err);
    return ok || FAIL_IN(err, "the cluster in %s is not as asked", arguments->value[FLAG_OUT]);
}
