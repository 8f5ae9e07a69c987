/* What `plan` prints. */
#pragma once

#include "dealer/plan/model.h"

#include <stddef.h>

struct set_up {
    unsigned nodes;
    unsigned threshold;
    long double risk_per_epoch;
    long double risk_per_year;
    double cost;    /* NAN if it is not known */
    double latency; /* likewise */
};

/* The safest comes first. `model` may be NULL. */
void plan_print_table(const struct set_up *set_ups, size_t count,
                      const struct latency_model *model);
MUST_USE bool plan_print_json(const struct set_up *set_ups, size_t count,
                              const struct latency_model *model, struct error *err);
