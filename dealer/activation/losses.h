/* What the system's openssl.cnf sets and another configuration does not. */
#pragma once

#include "dealer/activation/conf.h"

#define LOSSES_NAMED 6

/* Starts as {0}. */
struct losses {
    unsigned count;
    char names[512]; /* of the first few, with commas */
};

/* Sections are matched by what leads to them, so their names may differ. */
void losses_find(const CONF *system, const CONF *used, struct losses *losses);
