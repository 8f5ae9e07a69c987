#include "dealer/cli/armour.h"

#include "dealer/import/loose_pem.h"

#include <stdio.h>
#include <string.h>

#define MARKER_SIZE 96

static enum armour_search take_block(enum armour_search so_far, struct span block,
                                     struct buffer *contents)
{
    if (block.len == 0)
        return so_far == ARMOUR_ABSENT ? ARMOUR_DAMAGED : so_far;
    if (so_far == ARMOUR_FOUND)
        return span_equal_var(block, buffer_span(contents)) ? ARMOUR_FOUND : ARMOUR_AMBIGUOUS;
    put_span(contents, block);
    return ARMOUR_FOUND;
}

enum armour_search armour_find(struct span text, const char *label, struct buffer *contents)
{
    struct buffer tidy = {0};
    struct pem_block block = {0};
    enum armour_search found = ARMOUR_ABSENT;
    loose_pem_tidy(text, &tidy);
    struct span rest = buffer_span(&tidy);
    while (found != ARMOUR_AMBIGUOUS && loose_pem_next(&rest, &block)) {
        if (strcmp(block.label, label) == 0)
            found = take_block(found, buffer_span(&block.der), contents);
    }
    buffer_free(&block.der);
    buffer_free(&tidy);
    return found;
}

bool armour_open(struct span text, const char *label, const char *kind, const char *maker,
                 struct buffer *contents, struct error *err)
{
    switch (armour_find(text, label, contents)) {
    case ARMOUR_FOUND:
        return !contents->failed || FAIL_MEMORY(err);
    case ARMOUR_ABSENT:
        return FAIL(err, ERROR_ARGUMENT, "this is not a Hermes %s; use the file that %s wrote",
                    kind, maker);
    case ARMOUR_DAMAGED:
        return FAIL(err, ERROR_MALFORMED, "the %s is damaged or cut short; get a good copy", kind);
    default:
        return FAIL(err, ERROR_ARGUMENT, "it holds more than one %s; keep only the one you mean",
                    kind);
    }
}

/* The offset of the marker at or after `from`, or the text's length. */
static size_t find(struct span text, size_t from, const char *marker)
{
    const uint8_t *at =
        from < text.len ? memmem(text.data + from, text.len - from, marker, strlen(marker)) : NULL;
    return at != NULL ? (size_t)(at - text.data) : text.len;
}

static size_t start_of_line(struct span text, size_t at)
{
    while (at > 0 && text.data[at - 1] != '\n')
        at--;
    return at;
}

static bool is_own_comment(struct span line)
{
    static const char *const beginnings[] = {"Hermes ", "It holds no part of", "keep it "};
    for (size_t i = 0; i < COUNT_OF(beginnings); i++) {
        size_t len = strlen(beginnings[i]);
        if (line.len >= len && memcmp(line.data, beginnings[i], len) == 0)
            return true;
    }
    return false;
}

/* Each of Hermes's comments has one line that begins with its name, the first. */
static size_t start_of_comment(struct span text, size_t block)
{
    for (size_t at = block; at > 0;) {
        size_t above = start_of_line(text, at - 1);
        if (!is_own_comment((struct span){text.data + above, at - above}))
            break;
        if (text.data[above] == 'H')
            return above;
        at = above;
    }
    return block;
}

/* A block that is commented out is not the one that was read. */
static size_t find_block(struct span text, const char *marker)
{
    size_t at = find(text, 0, marker);
    while (at < text.len && text.data[start_of_line(text, at)] == '#')
        at = find(text, find(text, at, "\n"), marker);
    return at;
}

void armour_replace(struct span text, const char *label, struct span pem, struct buffer *out)
{
    char marker[MARKER_SIZE];
    (void)snprintf(marker, sizeof(marker), "-----BEGIN %s-----", label);
    size_t begin = find_block(text, marker);
    (void)snprintf(marker, sizeof(marker), "-----END %s-----", label);
    size_t end = find(text, begin, marker);
    if (end == text.len) {
        put_span(out, pem);
        return;
    }
    size_t line = start_of_line(text, begin);
    if (line == begin) {
        put_bytes(out, text.data, start_of_comment(text, begin));
    } else {
        put_bytes(out, text.data, begin);
        put_u8(out, '\n');
    }
    put_span(out, pem);
    end += strlen(marker);
    end += end < text.len && text.data[end] == '\r';
    end += end < text.len && text.data[end] == '\n';
    put_bytes(out, text.data + end, text.len - end);
}
