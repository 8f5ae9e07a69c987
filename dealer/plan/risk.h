/*
 * The model of section 6 of the HERMES paper (Pattuk, Kantarcioglu, Lin and Ulusoy, 2014). An
 * attack takes a node's share after an exponentially distributed time with mean theta, starts
 * afresh in every epoch of tau, and is independent of those on other nodes.
 */
#ifndef HERMES_DEALER_PLAN_RISK_H
#define HERMES_DEALER_PLAN_RISK_H

/* Of losing at least `threshold` of the shares. */
long double risk_per_epoch(unsigned nodes, unsigned threshold, double tau, double theta);
long double risk_per_year(long double per_epoch, double tau);

#endif
