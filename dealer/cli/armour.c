#include "dealer/cli/armour.h"

#include "config/loose_pem.h"
#include "config/pem.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>

#define DASHES "-----"

bool armour_open(struct span text, const char *label, const char *kind, const char *maker,
                 struct buffer *contents, struct error *err)
{
    switch (pem_find(text, label, contents)) {
    case PEM_FOUND:
        return !contents->failed || FAIL_MEMORY(err);
    case PEM_ABSENT:
        return FAIL(err, ERROR_ARGUMENT, "this is not a Hermes %s; use the file that %s wrote",
                    kind, maker);
    case PEM_DAMAGED:
        return FAIL(err, ERROR_MALFORMED, "the %s is damaged or cut short; get a good copy", kind);
    default:
        return FAIL(err, ERROR_ARGUMENT, "it holds more than one %s; keep only the one you mean",
                    kind);
    }
}

void armour_contents(struct span pem, struct buffer *contents)
{
    struct loose_pem reader;
    if (loose_pem_open(&reader, pem) && loose_pem_next(&reader))
        put_span(contents, buffer_span(&reader.block.der));
    loose_pem_close(&reader);
}

/* Offsets count characters, which take two bytes each in UTF-16. */
struct rewrite {
    struct span file;
    size_t width;
    size_t low_byte;
    struct span text; /* one byte for each character, which is right if that is ASCII */
    size_t done;
    struct buffer *out;
};

static struct span part(struct span text, size_t from, size_t to)
{
    return from < to ? (struct span){text.data + from, to - from} : NO_BYTES;
}

/* The offset of the marker at or after `from`, or the text's length. */
static size_t find(struct span text, size_t from, const char *marker)
{
    const uint8_t *at =
        from < text.len ? memmem(text.data + from, text.len - from, marker, strlen(marker)) : NULL;
    return at != NULL ? (size_t)(at - text.data) : text.len;
}

static size_t find_past(struct span text, size_t from, const char *marker)
{
    size_t at = find(text, from, marker);
    return at < text.len ? at + strlen(marker) : at;
}

static void keep_until(struct rewrite *rewrite, size_t at)
{
    put_span(rewrite->out,
             part(rewrite->file, rewrite->done * rewrite->width, at * rewrite->width));
    rewrite->done = at;
}

static void put_characters(struct rewrite *rewrite, struct span ascii)
{
    for (size_t i = 0; i < ascii.len * rewrite->width; i++)
        put_u8(rewrite->out,
               i % rewrite->width == rewrite->low_byte ? ascii.data[i / rewrite->width] : 0);
}

static void put_lines(struct rewrite *rewrite, struct span lines, struct span separator)
{
    for (size_t at = 0; at < lines.len;) {
        size_t end = find(lines, at, "\n");
        put_characters(rewrite, at > 0 ? separator : NO_BYTES);
        put_characters(rewrite, part(lines, at, end));
        at = end + 1;
    }
}

/* What lies between the block's first two lines: a line end, and any indentation or quotes. */
static struct span separator_of(struct span block)
{
    size_t from = find_past(block, strlen(DASHES), DASHES);
    size_t to = from;
    while (to < block.len && (!isalnum(block.data[to]) || block.data[to - 1] == '\\'))
        to++;
    return part(block, from, to);
}

/* The line above the one at `at`, if that begins with these words. Otherwise `at`. */
static size_t line_above(struct span text, size_t at, struct span separator, const char *words)
{
    if (at < separator.len || !span_equal_var(part(text, at - separator.len, at), separator))
        return at;
    size_t end = at - separator.len;
    size_t start = end;
    while (start > 0 && isprint(text.data[start - 1]) && text.data[start - 1] != '\\')
        start--;
    while (start < end && text.data[start] == ' ')
        start++;
    return find(part(text, 0, end), start, words) == start && start < end ? start : at;
}

/* Of Hermes's comments, only a node's and an admin's can go out of date. */
static size_t start_of_comment(struct span text, size_t block, struct span separator)
{
    static const char *const beginnings[] = {"Hermes identity of node ",
                                             "Hermes identity of a proposed node. ",
                                             "Hermes admin identity. "};
    size_t below = line_above(text, block, separator, "keep it ");
    for (size_t i = 0; i < COUNT_OF(beginnings); i++) {
        size_t start = line_above(text, below, separator, beginnings[i]);
        if (start < below)
            return start;
    }
    return block;
}

static bool has_contents(struct span block, struct span contents)
{
    struct buffer found = {0};
    armour_contents(block, &found);
    bool is_same = span_equal_var(buffer_span(&found), contents);
    buffer_free(&found);
    return is_same;
}

static bool replace_in_text(struct rewrite *rewrite, struct span old, struct span pem)
{
    struct span text = rewrite->text;
    for (size_t at = 0; (at = find(text, at, DASHES "BEGIN")) < text.len; at++) {
        size_t end = find_past(text, find_past(text, at, DASHES "END"), DASHES);
        if (at < rewrite->done || !has_contents(part(text, at, end), old))
            continue;
        struct span separator = separator_of(part(text, at, end));
        size_t comment = start_of_comment(text, at, separator);
        bool has_comment = comment < at && comment >= rewrite->done;
        keep_until(rewrite, has_comment ? comment : at);
        put_lines(rewrite, part(pem, has_comment ? 0 : find(pem, 0, DASHES), pem.len), separator);
        rewrite->done = end;
    }
    put_span(rewrite->out, part(rewrite->file, rewrite->done * rewrite->width, rewrite->file.len));
    return rewrite->done > 0;
}

static bool replace_in_file(struct span file, struct span old, struct span pem, struct buffer *out)
{
    if (looks_like_der(file)) {
        armour_contents(pem, out);
        put_span(out, part(file, old.len, file.len));
        return file.len >= old.len && span_equal_var(part(file, 0, old.len), old);
    }
    struct rewrite rewrite = {.file = file, .width = 1, .text = file, .out = out};
    struct buffer narrow = {0};
    if (file.len >= 2 && find(file, 0, DASHES) == file.len) {
        rewrite.width = 2;
        rewrite.low_byte = file.data[0] == 0xfe || file.data[0] == 0;
        for (size_t i = 0; i + 1 < file.len; i += 2)
            put_u8(&narrow, file.data[i + 1 - rewrite.low_byte] == 0
                                ? file.data[i + rewrite.low_byte]
                                : 0xff);
        rewrite.text = buffer_span(&narrow);
    }
    bool is_replaced = replace_in_text(&rewrite, old, pem);
    buffer_free(&narrow);
    return is_replaced;
}

static void put_base64(struct buffer *out, struct span bytes)
{
    uint8_t *digits = buffer_extend(out, (bytes.len + 2) / 3 * 4 + 1);
    if (digits != NULL)
        digits[EVP_EncodeBlock(digits, bytes.data, (int)bytes.len)] = '\n';
}

bool armour_replace_block(struct span text, struct span old, struct span pem, struct buffer *out)
{
    struct buffer before = {0};
    struct buffer after = {0};
    if (!loose_pem_unwrap(text, &before))
        return replace_in_file(text, old, pem, out);
    bool is_replaced = replace_in_file(buffer_span(&before), old, pem, &after);
    put_base64(out, buffer_span(&after));
    out->failed |= after.failed;
    buffer_free(&before);
    buffer_free(&after);
    return is_replaced;
}

bool armour_replace(struct span text, const char *label, struct span pem, struct buffer *out)
{
    struct buffer old = {0};
    bool is_replaced =
        pem_read(text, label, &old) && armour_replace_block(text, buffer_span(&old), pem, out);
    buffer_free(&old);
    return is_replaced;
}
