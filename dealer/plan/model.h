/* The planner's model of how long a signature takes with l nodes and threshold k. */
#ifndef HERMES_DEALER_PLAN_MODEL_H
#define HERMES_DEALER_PLAN_MODEL_H

#include "base/error.h"

#define LATENCY_TERMS 4

/* c0 + c1 l + c2 k + c3 l / k, in milliseconds. */
struct latency_model {
    double c[LATENCY_TERMS];
};

double latency_predict(const struct latency_model *model, unsigned nodes, unsigned threshold);
/* By least squares, to the "latency" list of the benchmark's JSON. */
MUST_USE bool latency_fit(struct latency_model *model, const char *path, struct error *err);

#endif
