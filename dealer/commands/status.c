#include "dealer/cluster/connect.h"
#include "dealer/cluster/polling.h"
#include "dealer/commands/commands.h"
#include "dealer/status/json.h"
#include "dealer/status/key_files.h"

#include <stdio.h>

/* Nodes are polled one after another, so a reshare that is under way can look like a fault. */
#define SETTLING_PATIENCE 300

static json_t *observe(struct cluster *cluster, millis max_age, enum condition *condition)
{
    json_t *report = NULL;
    millis started = clock_monotonic();
    struct histories *histories = calloc(1, sizeof(*histories));
    if (histories == NULL)
        return NULL;
    do {
        json_decref(report);
        cluster_poll(cluster);
        histories_fetch(histories, cluster);
        report = status_report(cluster, histories, max_age, condition);
    } while (*condition != CONDITION_HEALTHY &&
             cluster_up(cluster) == cluster_roster(cluster)->nodes &&
             cluster_pause(started, calls_patience(&cluster->calls, SETTLING_PATIENCE, 8)));
    histories_free(histories);
    return report;
}

/* Any failure exits with 2 (critical), since 1 (degraded) tells a monitor that every key signs. */
int command_status(const struct arguments *arguments, struct error *err)
{
    struct cluster cluster = {0};
    enum condition condition = CONDITION_CRITICAL;
    millis max_age =
        has_flag(arguments, FLAG_MAX_AGE) ? (millis)arguments->number[FLAG_MAX_AGE] * 1000 : NEVER;
    if (cluster_load(&cluster, arguments, NEEDS_READER, err) &&
        cluster_connect(&cluster, arguments->value[FLAG_NODE], err)) {
        json_t *report = observe(&cluster, max_age, &condition);
        if (report == NULL || !key_files_report(&cluster, report, err)) {
            (void)FAIL_MEMORY(err);
            condition = CONDITION_CRITICAL;
        } else if (has_flag(arguments, FLAG_JSON)) {
            (void)json_dumpf(report, stdout, JSON_INDENT(2));
            putchar('\n');
        } else {
            status_print_table(report);
            key_files_print(report);
        }
        json_decref(report);
    }
    cluster_free(&cluster);
    return (int)condition;
}
