#include "dealer/import/unicode.h"

#include <openssl/pkcs12.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF16_LITTLE_MARK "\xff\xfe"
#define UTF16_BIG_MARK "\xfe\xff"

static bool begins_with(struct span file, const char *mark)
{
    return file.len >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

static bool is_utf16(struct span file)
{
    return begins_with(file, UTF16_LITTLE_MARK) || begins_with(file, UTF16_BIG_MARK);
}

bool unicode_ends_line(struct span file)
{
    if (!is_utf16(file))
        return file.len > 0 && file.data[file.len - 1] == '\n';
    const char *end = begins_with(file, UTF16_BIG_MARK) ? "\0\n" : "\n\0";
    return file.len % 2 == 0 && memcmp(file.data + file.len - 2, end, 2) == 0;
}

void put_as_utf8(struct buffer *text, struct span file)
{
    if (begins_with(file, UTF8_MARK)) {
        put_bytes(text, file.data + strlen(UTF8_MARK), file.len - strlen(UTF8_MARK));
        return;
    }
    if (!is_utf16(file)) {
        put_span(text, file);
        return;
    }
    struct buffer big = {0};
    size_t swap = begins_with(file, UTF16_LITTLE_MARK);
    for (size_t i = 2; i < file.len - file.len % 2; i++)
        put_u8(&big, file.data[i ^ swap]);
    char *utf8 = big.len > 0 ? OPENSSL_uni2utf8(big.data, (int)big.len) : NULL;
    if (utf8 != NULL) {
        put_bytes(text, utf8, strlen(utf8));
        OPENSSL_clear_free(utf8, strlen(utf8));
    }
    buffer_free(&big);
}
