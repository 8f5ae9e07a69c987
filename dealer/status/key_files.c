#include "dealer/status/key_files.h"

#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"

#include <stdio.h>

#define FIELD "stale_key_files"
#define ROWS_MAX 20
#define WARNINGS_MAX 5

static const char *text_of(const json_t *row, const char *field)
{
    return json_string_value(json_object_get(row, field));
}

static bool is_set(const json_t *row, const char *field)
{
    return json_is_true(json_object_get(row, field));
}

static const char *good_nodes_of(const json_t *row, char text[static NAME_LIST_SIZE])
{
    const json_t *names = json_object_get(row, "good_nodes");
    size_t used = 0;
    (void)snprintf(text, NAME_LIST_SIZE, "none");
    for (size_t i = 0; i < json_array_size(names); i++)
        used += (size_t)snprintf(text + used, NAME_LIST_SIZE - used, "%s%s", i > 0 ? ", " : "",
                                 json_string_value(json_array_get(names, i)));
    return text;
}

bool key_files_report(struct cluster *cluster, json_t *report, struct error *err)
{
    struct roster_notes notes = {0};
    bool ok = stored_rosters_fetch(cluster, &notes, err) &&
              (json_object_set_new(
                   report, FIELD,
                   stored_rosters_at_risk(cluster, &notes, NULL, cluster_roster(cluster))) == 0 ||
               FAIL_MEMORY(err));
    roster_notes_free(&notes);
    return ok;
}

void key_files_print(const json_t *report)
{
    const json_t *rows = json_object_get(report, FIELD);
    size_t count = json_array_size(rows);
    if (count == 0)
        return;
    puts("\nKey files whose stored roster has too few good nodes:");
    for (size_t i = 0; i < count && i < ROWS_MAX; i++) {
        char names[NAME_LIST_SIZE];
        const json_t *row = json_array_get(rows, i);
        printf("  key %s, client %s: %s %s%s\n", text_of(row, "key"), text_of(row, "client"),
               is_set(row, "certain") ? "finds" : "may find", good_nodes_of(row, names),
               is_set(row, "stranded") ? ", so a server that loads it cannot sign" : " only");
    }
    if (count > ROWS_MAX)
        printf("  and %zu more, which --json lists\n", count - ROWS_MAX);
    puts("Run 'hermes-dealer update --in-place FILE' on each, with --node if it finds none.");
}

/* Where a file that knows no address can get the roster: if possible, from a node that stays. */
static const char *address_to_ask(const struct cluster *cluster, const struct roster *after)
{
    node_set staying = roster_reach(cluster_roster(cluster), after) & cluster_up(cluster);
    return after->node[set_next(staying != 0 ? staying : after->nodes, 0)].address;
}

static void warn_of_rows(const json_t *rows, const char *address)
{
    size_t count = json_array_size(rows);
    for (size_t i = 0; i < count && i < WARNINGS_MAX; i++) {
        char names[NAME_LIST_SIZE];
        const json_t *row = json_array_get(rows, i);
        if (is_set(row, "stranded"))
            output_note("warning: this %s the key file of key %s, client %s: it has no node's "
                        "address, so a server that loads it cannot sign",
                        is_set(row, "certain") ? "strands" : "may strand", text_of(row, "key"),
                        text_of(row, "client"));
        else
            output_note("warning: after this, the key file of key %s, client %s %s only %s, and "
                        "is stranded without that",
                        text_of(row, "key"), text_of(row, "client"),
                        is_set(row, "certain") ? "finds" : "may find", good_nodes_of(row, names));
    }
    if (count > WARNINGS_MAX)
        output_note("warning: %zu more key files are affected; 'hermes-dealer status --json' will "
                    "list them",
                    count - WARNINGS_MAX);
    if (count > 0)
        output_note("warning: run 'hermes-dealer update --in-place FILE --node %s' on each such "
                    "file, before its server is reloaded",
                    address);
}

bool key_files_warn(const struct cluster *cluster, const struct roster_notes *notes,
                    const struct roster *after, struct error *err)
{
    const struct roster *before = cluster_roster(cluster);
    json_t *rows = stored_rosters_at_risk(cluster, notes, before, after);
    if (rows == NULL)
        return FAIL_MEMORY(err);
    warn_of_rows(rows, address_to_ask(cluster, after));
    result_set(FIELD, rows);
    if (roster_reach(&cluster->file_roster, after) == 0)
        output_note("warning: after this, %s has no node's address; run 'hermes-dealer update "
                    "--in-place FILE --node %s' on it, on cron.pem and on the other role files",
                    cluster->signers.files[0].path, address_to_ask(cluster, after));
    return true;
}

static bool finds_no_node(const struct node_check *node_check)
{
    FOR_EACH_NODE (i, node_check->roster.nodes) {
        enum error_code code = node_check->verdict[i].code;
        if (code != ERROR_UNREACHABLE && code != ERROR_TIMEOUT && code != ERROR_WRONG_PEER)
            return false;
    }
    return true;
}

void key_file_advise_update(const char *path, const struct roster *stored,
                            const struct node_check *node_check)
{
    const struct roster *newest = &node_check->roster;
    node_set reach = roster_reach(stored, newest);
    if (newest->nodes == 0)
        return;
    if (roster_difference(stored, newest) == 0) {
        if (finds_no_node(node_check))
            printf("note  if the nodes were replaced or moved, run 'hermes-dealer update "
                   "--in-place %s --node HOST:PORT' with the address of one that runs\n",
                   path);
        return;
    }
    if (reach == 0)
        printf("note  %s has no node's address, so a server that loads it cannot sign; run "
               "'hermes-dealer update --in-place %s --node %s'\n",
               path, path, newest->node[set_next(newest->nodes, 0)].address);
    else
        printf("note  %s has an old roster, which finds %u of the %u nodes; run 'hermes-dealer "
               "update --in-place %s'\n",
               path, set_size(reach), set_size(newest->nodes), path);
}
