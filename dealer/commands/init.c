#include "base/clock.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/commands/commands.h"
#include "dealer/ensure/files.h"
#include "dealer/policy/words.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct new_cluster {
    struct credentials admin;
    struct identity cron;
    struct identity nodes[NODE_SLOTS];
};

static bool parse_nodes(const struct arguments *arguments, struct roster *roster, struct error *err)
{
    if (arguments->operand_count < 2 || arguments->operand_count > MAX_NODES)
        return FAIL(err, ERROR_ARGUMENT, "a cluster needs 2 to %u nodes, not %zu", MAX_NODES,
                    arguments->operand_count);
    roster->nodes = set_lowest(ALL_NODES, (unsigned)arguments->operand_count);
    FOR_EACH_NODE (i, roster->nodes) {
        if (!node_spec_parse(arguments->operands[i - 1], false, &roster->node[i], err))
            return false;
    }
    return true;
}

static bool create_identities(struct new_cluster *cluster, struct error *err)
{
    struct credentials *admin = &cluster->admin;
    if (!identity_generate(&admin->identity, err) || !identity_generate(&cluster->cron, err))
        return false;
    FOR_EACH_NODE (i, admin->roster.nodes) {
        if (!identity_generate(&cluster->nodes[i], err))
            return false;
        admin->roster.node[i].pin = cluster->nodes[i].pin;
    }
    admin->chain.cluster = admin->identity.pin;
    admin->roster.cron = cluster->cron.pin;
    admin->roster.generation = (uint64_t)latest(clock_date(), 1);
    admin->roster_entry = roster_sign(&admin->roster, &admin->identity, err);
    return admin->roster_entry != NULL;
}

static bool prepare_file(const struct arguments *arguments, const struct new_cluster *cluster,
                         enum role role, const struct identity *identity, struct error *err)
{
    const struct roster *roster = &cluster->admin.roster;
    char path[PATH_MAX + 2 * NAME_SIZE];
    (void)snprintf(path, sizeof(path), "%s/%s%s%s.pem", arguments->value[FLAG_OUT], role_name(role),
                   role == ROLE_NODE ? "-" : "",
                   roster->node[roster_find_pin(roster, &identity->pin)].name);
    struct credentials credentials = cluster->admin;
    credentials.role = role;
    credentials.identity = *identity;
    bool ok = output_prepare_first_role(path, &credentials, has_flag(arguments, FLAG_FORCE), err);
    wipe(&credentials, sizeof(credentials));
    return ok;
}

static bool write_files(const struct arguments *arguments, const struct new_cluster *cluster,
                        struct error *err)
{
    const char *directory = arguments->value[FLAG_OUT];
    bool created = mkdir(directory, 0700) == 0;
    if (!created && errno != EEXIST)
        return FAIL(err, ERROR_FILE, "cannot create directory %s: %s; choose another --out",
                    directory, strerror(errno));
    bool ok = prepare_file(arguments, cluster, ROLE_ADMIN, &cluster->admin.identity, err) &&
              prepare_file(arguments, cluster, ROLE_CRON, &cluster->cron, err);
    FOR_EACH_NODE (i, cluster->admin.roster.nodes)
        ok = ok && prepare_file(arguments, cluster, ROLE_NODE, &cluster->nodes[i], err);
    if (ok && output_publish(err))
        return true;
    output_discard();
    if (created)
        (void)rmdir(directory);
    return false;
}

static void print_summary(const char *directory, const struct roster *roster)
{
    printf("Created a cluster of %u nodes.\n", set_size(roster->nodes));
    printf("  %s/admin.pem: keep it offline; it is worth as much as the keys\n", directory);
    printf("  %s/cron.pem: for the host that runs reshare and status\n", directory);
    FOR_EACH_NODE (i, roster->nodes)
        printf("  %s/node-%s.pem: move it to %s\n", directory, roster->node[i].name,
               roster->node[i].address);
    puts("Keep no copy of a node file: with that node's address, it gets the node's shares.");
}

static void report(const char *directory, const struct credentials *admin)
{
    result_text("directory", directory);
    result_text("cluster", HEX(&admin->chain.cluster));
    result_set("nodes", json_of_nodes(&admin->roster, ALL_NODES));
}

/* Any one of its files shows that a cluster was made here, which --ensure never replaces. */
static bool is_begun(const struct arguments *arguments)
{
    static const char *const patterns[] = {"admin.pem", "cron.pem", "node-*.pem"};
    DIR *directory = has_flag(arguments, FLAG_ENSURE) ? opendir(arguments->value[FLAG_OUT]) : NULL;
    if (directory == NULL)
        return false;
    bool found = false;
    for (const struct dirent *entry = NULL; !found && (entry = readdir(directory)) != NULL;) {
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            found |= fnmatch(patterns[i], entry->d_name, 0) == 0;
    }
    (void)closedir(directory);
    return found;
}

static int compare(const struct arguments *arguments, struct error *err)
{
    struct roster asked = {0};
    struct credentials admin = {0};
    if (!parse_nodes(arguments, &asked, err))
        return EX_USAGE;
    bool ok = ensure_cluster_files(arguments, &asked, &admin, err);
    if (ok) {
        report(arguments->value[FLAG_OUT], &admin);
        result_unchanged("%s has a cluster of these nodes", arguments->value[FLAG_OUT]);
    }
    credentials_free(&admin);
    return exit_status(ok);
}

int command_init(const struct arguments *arguments, struct error *err)
{
    if (has_flag(arguments, FLAG_PASSIN) && !has_flag(arguments, FLAG_ENSURE)) {
        error_set(err, ERROR_ARGUMENT, "init takes no --passin without --ensure");
        return EX_USAGE;
    }
    result_set("absent", json_array());
    if (is_begun(arguments))
        return compare(arguments, err);
    struct new_cluster cluster = {0};
    int status = EX_USAGE;
    if (parse_nodes(arguments, &cluster.admin.roster, err) && create_identities(&cluster, err))
        status = exit_status(write_files(arguments, &cluster, err));
    else if (err->code != ERROR_ARGUMENT)
        status = EXIT_FAILURE;
    if (status == EXIT_SUCCESS) {
        print_summary(arguments->value[FLAG_OUT], &cluster.admin.roster);
        report(arguments->value[FLAG_OUT], &cluster.admin);
    }
    credentials_free(&cluster.admin);
    wipe(&cluster, sizeof(cluster));
    return status;
}
