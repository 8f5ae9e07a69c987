/* The cluster's status as one JSON value, from which both of `status`'s outputs are made. */
#pragma once

#include "dealer/status/history.h"

#include <jansson.h>

/* These are also the exit statuses. */
enum condition {
    CONDITION_HEALTHY = 0,
    CONDITION_DEGRADED = 1,
    CONDITION_CRITICAL = 2,
};

/* `max_age` is NEVER for no limit. NULL when memory runs out. */
json_t *status_report(const struct cluster *cluster, const struct histories *histories,
                      millis max_age, enum condition *condition);
void status_print_table(const json_t *report);
