/*
 * Which way of computing a power is fastest here. That depends on the processor, on OpenSSL's
 * build and even on the hypervisor, so real work is timed, and the best time of each way counts.
 * All of them take a time that no secret affects. Any thread may call these.
 */
#ifndef HERMES_CRYPTO_RACE_H
#define HERMES_CRYPTO_RACE_H

#include <stddef.h>
#include <stdint.h>

enum runner {
    RUNNER_OPENSSL,
    RUNNER_SINGLE,
    RUNNER_LANES,
    RUNNER_COUNT
};

/* For `count` powers, 1 to 4, of this width. Only RUNNER_LANES does them all at once. */
enum runner race_choose(size_t width, unsigned count);
uint64_t race_clock(void);
void race_note(size_t width, enum runner runner, uint64_t started);

#endif
