/* The one bounded reader, the mirror of buffer.h. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* After one failed read the rest give zeros, so a parser tests once, with reader_done. */
struct reader {
    struct span rest;
    bool failed;
};

struct reader reader_of(struct span bytes);
/* True if every read succeeded and nothing is left. */
MUST_USE bool reader_done(const struct reader *in);
/* True if every read succeeded and something is left. */
bool reader_has_more(const struct reader *in);
/* Fails the reader unless the condition holds. */
void reader_require(struct reader *in, bool condition);

unsigned get_u8(struct reader *in);
unsigned get_u16(struct reader *in);
uint32_t get_u32(struct reader *in);
uint64_t get_u64(struct reader *in);
/* One byte, 0 or 1. */
bool get_bool(struct reader *in);
void get_bytes(struct reader *in, void *out, size_t len);
struct span get_span(struct reader *in, size_t len);
struct span get_rest(struct reader *in);
struct span get_blob(struct reader *in);
/* Accepts only printable ASCII that fits, so the result is safe to log. */
void get_text(struct reader *in, char *out, size_t size);
