#include "base/buffer.h"
#include "base/secret/heap.h"

#include <string.h>

#define BUFFER_MAX ((size_t)1 << 28)

bool span_equal_var(struct span a, struct span b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){buffer->data, buffer->len};
}

/* Not realloc, which would leave the old bytes on the heap. */
static bool grow(struct buffer *buffer, size_t needed)
{
    size_t capacity = needed > 2 * buffer->capacity ? needed + 64 : 2 * buffer->capacity;
    uint8_t *data = heap_take(capacity);
    if (data == NULL)
        return false;
    if (buffer->data != NULL) {
        memcpy(data, buffer->data, buffer->len);
        wipe(buffer->data, buffer->len);
        heap_release(buffer->data);
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

uint8_t *buffer_extend(struct buffer *buffer, size_t len)
{
    bool fits = buffer->data != NULL && len <= buffer->capacity - buffer->len;
    if (buffer->failed || len > BUFFER_MAX - buffer->len ||
        (!fits && !grow(buffer, buffer->len + len))) {
        buffer->failed = true;
        return NULL;
    }
    buffer->len += len;
    return buffer->data + buffer->len - len;
}

void buffer_truncate(struct buffer *buffer, size_t len)
{
    if (len >= buffer->len)
        return;
    wipe(buffer->data + len, buffer->len - len);
    buffer->len = len;
}

void buffer_drop_front(struct buffer *buffer, size_t len)
{
    size_t rest = len < buffer->len ? buffer->len - len : 0;
    if (rest > 0 && len > 0)
        memmove(buffer->data, buffer->data + len, rest);
    buffer_truncate(buffer, rest);
}

void buffer_free(struct buffer *buffer)
{
    buffer_truncate(buffer, 0);
    heap_release(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_move_to(struct heap *heap, struct buffer *buffer)
{
    struct buffer moved = {.failed = buffer->failed};
    struct heap *previous = heap_enter(heap);
    put_span(&moved, buffer_span(buffer));
    (void)heap_enter(previous);
    buffer_free(buffer);
    *buffer = moved;
}

static void put_integer(struct buffer *out, uint64_t value, size_t width)
{
    out->failed |= width < sizeof(value) && value >> (8 * width) != 0;
    uint8_t *bytes = buffer_extend(out, width);
    for (size_t i = 0; bytes != NULL && i < width; i++)
        bytes[i] = (uint8_t)(value >> (8 * (width - 1 - i)));
}

void put_u8(struct buffer *out, unsigned value)
{
    put_integer(out, value, 1);
}

void put_u16(struct buffer *out, unsigned value)
{
    put_integer(out, value, 2);
}

void put_u32(struct buffer *out, uint32_t value)
{
    put_integer(out, value, 4);
}

void put_u64(struct buffer *out, uint64_t value)
{
    put_integer(out, value, 8);
}

void put_bytes(struct buffer *out, const void *data, size_t len)
{
    uint8_t *bytes = len > 0 ? buffer_extend(out, len) : NULL;
    if (bytes != NULL)
        memcpy(bytes, data, len);
}

void put_span(struct buffer *out, struct span bytes)
{
    put_bytes(out, bytes.data, bytes.len);
}

void put_blob(struct buffer *out, struct span bytes)
{
    put_integer(out, bytes.len, 4);
    put_span(out, bytes);
}

void put_nested(struct buffer *out, struct buffer *inner)
{
    put_blob(out, buffer_span(inner));
    out->failed |= inner->failed;
    buffer_free(inner);
}

void put_text(struct buffer *out, const char *text)
{
    size_t len = strlen(text);
    put_integer(out, len, 4);
    uint8_t *bytes = buffer_extend(out, len);
    for (size_t i = 0; bytes != NULL && i < len; i++)
        bytes[i] = (uint8_t)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
}
