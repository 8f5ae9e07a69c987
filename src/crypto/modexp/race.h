/*
 * Which way of computing a power is fastest here. That depends on the processor, on OpenSSL's
 * build and even on the VM's neighbours, so real work is timed. All the ways take a time that no
 * secret affects. Any thread may call these.
 */
#ifndef HERMES_CRYPTO_MODEXP_RACE_H
#define HERMES_CRYPTO_MODEXP_RACE_H

#include <stddef.h>
#include <stdint.h>

enum runner {
    RUNNER_OPENSSL,
    RUNNER_SINGLE,
    RUNNER_SINGLE_512,
    RUNNER_IFMA,
    RUNNER_LANES,
    RUNNER_COUNT
};

/* For `count` powers, 1 to 4, of this width. Only RUNNER_LANES does them all at once. */
enum runner race_choose(size_t width, unsigned count);
/* This thread's CPU time, in nanoseconds. */
uint64_t race_clock(void);
void race_note(size_t width, enum runner runner, uint64_t time);

#endif
