#include "config/loose_pem.h"

#include <openssl/asn1.h>
#include <openssl/evp.h>
#include <string.h>

#define DASHES "-----"
#define DER_SEQUENCE 0x30

static bool is_one_of(uint8_t c, const char *set)
{
    return c != 0 && strchr(set, c) != NULL;
}

static void put_tidily(struct buffer *text, uint8_t c)
{
    if (c == '\r')
        c = '\n';
    else if (c == '\t' || c >= 0x80)
        c = ' ';
    if (c != ' ' || (text->len > 0 && !is_one_of(text->data[text->len - 1], " \n")))
        put_u8(text, c);
}

/* PEM is ASCII, so dropping the zero bytes reads UTF-16, and a byte order mark becomes a blank. */
static void tidy(struct span file, struct buffer *text)
{
    bool escaped = false;
    for (size_t i = 0; i < file.len; i++) {
        uint8_t c = file.data[i];
        if (c == 0)
            continue;
        if (escaped && is_one_of(c, "nrt"))
            put_tidily(text, c == 't' ? ' ' : '\n');
        else if (c != '\\')
            put_tidily(text, c);
        escaped = c == '\\';
    }
}

/* Leaves what follows the marker in `text`. Changes nothing if the marker is not there. */
static bool skip_past(struct span *text, const char *marker, struct span *skipped)
{
    size_t len = strlen(marker);
    const uint8_t *at = text->len > 0 ? memmem(text->data, text->len, marker, len) : NULL;
    if (at == NULL)
        return false;
    *skipped = (struct span){text->data, (size_t)(at - text->data)};
    *text = (struct span){at + len, text->len - skipped->len - len};
    return true;
}

/* The result may end up in a message, so it is printable. */
static void copy_words(struct span words, char out[static PEM_WORD_SIZE])
{
    size_t len = 0;
    for (size_t i = 0; i < words.len && len < PEM_WORD_SIZE - 1; i++) {
        bool blank = words.data[i] <= ' ' || words.data[i] > '~';
        if (!blank || (len > 0 && out[len - 1] != ' '))
            out[len++] = (char)(blank ? ' ' : words.data[i]);
    }
    out[len] = '\0';
}

static struct span take_word(struct span *text)
{
    size_t start = 0;
    while (start < text->len && is_one_of(text->data[start], " \n"))
        start++;
    size_t end = start;
    while (end < text->len && !is_one_of(text->data[end], " \n\"'"))
        end++;
    struct span word = {text->data + start, end - start};
    *text = (struct span){text->data + end, text->len - end};
    return word;
}

static bool decode_base64(struct span text, struct buffer *out)
{
    struct buffer digits = {0};
    for (size_t i = 0; i < text.len; i++) {
        if (!is_one_of(text.data[i], " \n\"',>"))
            put_u8(&digits, text.data[i]);
    }
    bool whole = !digits.failed && digits.len > 0 && digits.len % 4 == 0;
    uint8_t *bytes = whole ? buffer_extend(out, digits.len / 4 * 3) : NULL;
    bool ok = bytes != NULL &&
              EVP_DecodeBlock(bytes, digits.data, (int)digits.len) == (int)(digits.len / 4 * 3);
    if (ok)
        buffer_truncate(out, out->len - (digits.data[digits.len - 1] == '=') -
                                 (digits.data[digits.len - 2] == '='));
    else
        buffer_free(out);
    buffer_free(&digits);
    return ok;
}

static bool ends_in_comment(struct span text)
{
    if (text.len > 0 && text.data[text.len - 1] == ' ')
        text.len--;
    return text.len > 0 && text.data[text.len - 1] == '#';
}

static bool find_label(struct span *text, struct span *label)
{
    struct span before;
    do {
        if (!skip_past(text, DASHES "BEGIN", &before))
            return false;
    } while (ends_in_comment(before));
    if (!skip_past(text, DASHES, label))
        *label = take_word(text);
    return true;
}

bool loose_pem_next(struct loose_pem *reader)
{
    struct span *text = &reader->rest;
    struct pem_block *block = &reader->block;
    struct span label;
    struct span body;
    struct span headers;
    buffer_free(&block->der);
    *block = (struct pem_block){0};
    if (!find_label(text, &label))
        return false;
    copy_words(label, block->label);

    /* The next dashes may begin another block instead, if this one was cut off. */
    struct span rest = *text;
    block->has_end =
        skip_past(&rest, DASHES, &body) && rest.len >= 3 && memcmp(rest.data, "END", 3) == 0;
    if (!block->has_end)
        return true;
    *text = rest;
    if (skip_past(&body, "DEK-Info:", &headers))
        copy_words(take_word(&body), block->encryption);
    if (!decode_base64(body, &block->der))
        buffer_free(&block->der);
    return true;
}

/* Text may begin with "0" too, but then lacks the control characters that tag DER's fields. */
bool looks_like_der(struct span file)
{
    return file.len > 0 && file.data[0] == DER_SEQUENCE &&
           (memchr(file.data, V_ASN1_OBJECT, file.len) != NULL ||
            memchr(file.data, V_ASN1_INTEGER, file.len) != NULL);
}

bool loose_pem_unwrap(struct span file, struct buffer *inner)
{
    /* This spares a large file two copies. */
    if (file.len == 0 || memchr(file.data, '-', file.len) != NULL)
        return false;
    struct buffer text = {0};
    tidy(file, &text);
    bool is_base64 = !text.failed && decode_base64(buffer_span(&text), inner);
    buffer_free(&text);
    return is_base64;
}

bool loose_pem_open(struct loose_pem *reader, struct span file)
{
    *reader = (struct loose_pem){0};
    if (loose_pem_unwrap(file, &reader->unwrapped))
        file = buffer_span(&reader->unwrapped);
    if (looks_like_der(file))
        reader->der = file;
    else
        tidy(file, &reader->tidy);
    if (!reader->tidy.failed)
        reader->rest = buffer_span(&reader->tidy);
    return !reader->tidy.failed;
}

void loose_pem_close(struct loose_pem *reader)
{
    buffer_free(&reader->block.der);
    buffer_free(&reader->unwrapped);
    buffer_free(&reader->tidy);
}
