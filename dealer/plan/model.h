/* The planner's models of the risk of theft and the time to sign, for l nodes and threshold k. */
#pragma once

#include "base/error.h"

#define LATENCY_TERMS 4

/*
 * The model of section 6 of the HERMES paper (Pattuk, Kantarcioglu, Lin and Ulusoy, 2014). An
 * attack takes a node's share after an exponentially distributed time with mean theta, starts
 * afresh in every epoch of tau, and is independent of those on other nodes.
 * This is the chance of losing at least `threshold` shares in one epoch.
 */
long double risk_per_epoch(unsigned nodes, unsigned threshold, double tau, double theta);
long double risk_per_year(long double per_epoch, double tau);

/* c0 + c1 l + c2 k + c3 l / k, in milliseconds. */
struct latency_model {
    double c[LATENCY_TERMS];
};

double latency_predict(const struct latency_model *model, unsigned nodes, unsigned threshold);
/* By least squares, to the "latency" list of the benchmark's JSON. */
MUST_USE bool latency_fit(struct latency_model *model, const char *path, struct error *err);
