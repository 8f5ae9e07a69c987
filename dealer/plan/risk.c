#include "dealer/plan/risk.h"

#include <math.h>

#define SECONDS_IN_A_YEAR (365.0L * 86400)

/* Every term is positive and expm1 is exact near 0, so tiny risks keep all their digits. */
long double risk_per_epoch(unsigned nodes, unsigned threshold, double tau, double theta)
{
    long double taken = -expm1l(-(long double)tau / theta);
    long double kept = expl(-(long double)tau / theta);
    long double ways = 1;
    long double risk = 0;
    for (unsigned lost = nodes; lost >= threshold; lost--) {
        risk += ways * powl(taken, lost) * powl(kept, nodes - lost);
        ways = ways * lost / (nodes - lost + 1);
    }
    return fminl(risk, 1);
}

long double risk_per_year(long double per_epoch, double tau)
{
    return -expm1l(SECONDS_IN_A_YEAR / tau * log1pl(-per_epoch));
}
