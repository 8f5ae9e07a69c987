/* The one writer of every wire and disk format. Integers are big-endian. */
#pragma once

#include "base/wipe.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that someone else owns. */
struct span {
    const uint8_t *data;
    size_t len;
};

#define SPAN_OF(array) ((struct span){(array), sizeof(array)})
#define NO_BYTES ((struct span){NULL, 0})

/*
 * Starts as {0}, and grows in the thread's current heap. It may hold secrets: its memory is wiped
 * whenever it shrinks, moves or is freed.
 * After one failed write the rest do nothing, so a caller tests `failed` once, at the end.
 */
struct buffer {
    uint8_t *data;
    size_t len;
    size_t capacity;
    bool failed;
};

struct heap;

bool span_equal_var(struct span a, struct span b);

struct span buffer_span(const struct buffer *buffer);
/* Appends `len` bytes for the caller to fill. NULL on failure. */
uint8_t *buffer_extend(struct buffer *buffer, size_t len);
void buffer_truncate(struct buffer *buffer, size_t len);
void buffer_drop_front(struct buffer *buffer, size_t len);
/* Leaves the buffer empty and usable. */
void buffer_free(struct buffer *buffer);
/* For a buffer that is kept long or handed to another thread. It stays there until it grows. */
void buffer_move_to(struct heap *heap, struct buffer *buffer);

/* A value that does not fit is a failed write. */
void put_u8(struct buffer *out, unsigned value);
void put_u16(struct buffer *out, unsigned value);
void put_u32(struct buffer *out, uint32_t value);
void put_u64(struct buffer *out, uint64_t value);
void put_bytes(struct buffer *out, const void *data, size_t len);
void put_span(struct buffer *out, struct span bytes);
/* A 32-bit length, then the bytes. */
void put_blob(struct buffer *out, struct span bytes);
/* Appends another buffer as a blob, inherits its failure and frees it. */
void put_nested(struct buffer *out, struct buffer *inner);
/* A blob of printable ASCII. Any other byte becomes '?'. */
void put_text(struct buffer *out, const char *text);
