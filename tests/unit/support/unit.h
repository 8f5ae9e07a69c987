/* What every unit test includes: cmocka, and assertions for Hermes's own types. */
#pragma once

#include "base/id.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(tests) cmocka_run_group_tests(tests, start_crypto, NULL)
#define BYTES(literal) ((struct span){(const uint8_t *)(literal), sizeof(literal) - 1})

/* For the calls that return false or NULL and fill in a `struct error`. */
#define assert_ok(call, err) check_ok(call, err, __FILE__, __LINE__)
#define assert_refused(call, err, code, words)                                                     \
    check_refused(call, err, code, words, __FILE__, __LINE__)
#define assert_span_equal(a, b) assert_true(span_equal_var(a, b))

void check_ok(bool ok, const struct error *err, const char *file, int line);
void check_refused(bool ok, const struct error *err, enum error_code code, const char *words,
                   const char *file, int line);

int start_crypto(void **state);
/* An id whose bytes all have this value. */
struct id id_of(uint8_t value);
void flip_bit(struct buffer *bytes, size_t bit);
