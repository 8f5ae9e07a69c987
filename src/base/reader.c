#include "base/reader.h"

#include <string.h>

struct reader reader_of(struct span bytes)
{
    return (struct reader){.rest = bytes};
}

bool reader_done(const struct reader *in)
{
    return !in->failed && in->rest.len == 0;
}

bool reader_has_more(const struct reader *in)
{
    return !in->failed && in->rest.len > 0;
}

void reader_require(struct reader *in, bool condition)
{
    in->failed |= !condition;
}

struct span get_span(struct reader *in, size_t len)
{
    reader_require(in, len <= in->rest.len);
    if (in->failed || len == 0)
        return NO_BYTES;
    struct span taken = {in->rest.data, len};
    in->rest.data += len;
    in->rest.len -= len;
    return taken;
}

static uint64_t get_integer(struct reader *in, size_t width)
{
    struct span bytes = get_span(in, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

unsigned get_u8(struct reader *in)
{
    return (unsigned)get_integer(in, 1);
}

unsigned get_u16(struct reader *in)
{
    return (unsigned)get_integer(in, 2);
}

uint32_t get_u32(struct reader *in)
{
    return (uint32_t)get_integer(in, 4);
}

uint64_t get_u64(struct reader *in)
{
    return get_integer(in, 8);
}

bool get_bool(struct reader *in)
{
    unsigned value = get_u8(in);
    reader_require(in, value <= 1);
    return value == 1;
}

void get_bytes(struct reader *in, void *out, size_t len)
{
    struct span bytes = get_span(in, len);
    if (bytes.data != NULL)
        memcpy(out, bytes.data, len);
    else
        memset(out, 0, len);
}

struct span get_rest(struct reader *in)
{
    return get_span(in, in->rest.len);
}

struct span get_blob(struct reader *in)
{
    return get_span(in, get_u32(in));
}

void get_text(struct reader *in, char *out, size_t size)
{
    struct span bytes = get_blob(in);
    reader_require(in, bytes.len < size);
    for (size_t i = 0; !in->failed && i < bytes.len; i++) {
        reader_require(in, bytes.data[i] >= ' ' && bytes.data[i] <= '~');
        out[i] = (char)bytes.data[i];
    }
    out[in->failed ? 0 : bytes.len] = '\0';
}
