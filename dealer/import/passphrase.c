#include "dealer/import/passphrase.h"

#include "config/names.h"
#include "dealer/import/unicode.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PASSPHRASE_MAX 1023

/* A key may have been encrypted with the very bytes of an untidy file, so those come first. */
enum reading {
    READING_BYTES,
    READING_TEXT,
    READING_TRIMMED,
    READING_WITH_RETURN, /* OpenSSL's own */
    READING_COUNT
};

/* Byte by byte, because the key itself may follow the line on the same descriptor. */
static bool read_line(int fd, const char *source, const char *flag, struct buffer *line,
                      struct error *err)
{
    uint8_t byte = 0;
    ssize_t got = 0;
    while (line->len <= (size_t)4 * PASSPHRASE_MAX && !line->failed &&
           !unicode_ends_line(buffer_span(line)) && (got = read(fd, &byte, 1)) == 1)
        put_u8(line, byte);
    return got >= 0 || FAIL(err, ERROR_FILE, "cannot read the passphrase from %s: %s; correct %s",
                            source, strerror(errno), flag);
}

static void cut_at(struct buffer *text, int end)
{
    const uint8_t *at = text->len > 0 ? memchr(text->data, end, text->len) : NULL;
    if (at != NULL)
        buffer_truncate(text, (size_t)(at - text->data));
}

static void trim(struct buffer *text)
{
    cut_at(text, '\r');
    while (text->len > 0 && isblank(text->data[text->len - 1]))
        buffer_truncate(text, text->len - 1);
    while (text->len > 0 && isblank(text->data[0]))
        buffer_drop_front(text, 1);
}

static void put_reading(struct buffer *text, const struct buffer *line, unsigned reading)
{
    if (reading == READING_TEXT || reading == READING_TRIMMED)
        put_as_utf8(text, buffer_span(line));
    else
        put_span(text, buffer_span(line));
    cut_at(text, '\n');
    if (reading != READING_WITH_RETURN && text->len > 0 && text->data[text->len - 1] == '\r')
        buffer_truncate(text, text->len - 1);
    if (reading == READING_TRIMMED)
        trim(text);
}

static bool read_from_file(const char *path, const char *flag, struct buffer *line,
                           struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return FAIL(err, ERROR_FILE, "cannot open the passphrase file %s: %s; correct %s", path,
                    strerror(errno), flag);
    bool ok = read_line(fd, path, flag, line, err);
    (void)close(fd);
    return ok;
}

static const char *after(const char *prefix, const char *source)
{
    return strncmp(source, prefix, strlen(prefix)) == 0 ? source + strlen(prefix) : NULL;
}

static bool read_source(const char *source, const char *flag, struct passphrase *passphrase,
                        struct error *err)
{
    const char *rest = NULL;
    char what[32];
    uint64_t fd = STDIN_FILENO;
    (void)snprintf(what, sizeof(what), "%s fd:", flag);
    if ((rest = after("file:", source)) != NULL)
        return read_from_file(rest, flag, &passphrase->line, err);
    if ((rest = after("fd:", source)) != NULL || strcmp(source, "stdin") == 0)
        return (rest == NULL || number_parse(rest, what, 0, INT_MAX, &fd, err)) &&
               read_line((int)fd, source, flag, &passphrase->line, err);

    const char *text = after("pass:", source);
    if ((rest = after("env:", source)) != NULL && (text = getenv(rest)) == NULL)
        return FAIL(err, ERROR_ARGUMENT, "the variable %s is not set; export it, or correct %s",
                    rest, flag);
    /* The message omits the value, which may be a passphrase that lacks its prefix. */
    if (text == NULL)
        return FAIL(err, ERROR_ARGUMENT, "%s names no source; use pass:, env:, file:, fd: or stdin",
                    flag);
    put_bytes(&passphrase->text, text, strlen(text));
    return true;
}

static const char *flag_of(const struct passphrase *passphrase)
{
    return passphrase->flag != NULL ? passphrase->flag : "--passin";
}

bool passphrase_read(struct passphrase *passphrase, const char *source, struct error *err)
{
    const char *flag = flag_of(passphrase);
    if (!read_source(source, flag, passphrase, err))
        return false;
    passphrase->reading = passphrase->is_new ? READING_TEXT : READING_BYTES;
    if (passphrase->line.len > 0)
        put_reading(&passphrase->text, &passphrase->line, passphrase->reading);
    if (passphrase->text.len > PASSPHRASE_MAX)
        return FAIL(err, ERROR_ARGUMENT, "the passphrase is longer than %d bytes; correct %s",
                    PASSPHRASE_MAX, flag);
    put_u8(&passphrase->text, 0);
    return !(passphrase->text.failed || passphrase->line.failed) || FAIL_MEMORY(err);
}

static bool ask(struct passphrase *passphrase)
{
    char prompt[PATH_MAX];
    if (!isatty(STDIN_FILENO) && !isatty(STDERR_FILENO))
        return false;
    (void)snprintf(prompt, sizeof(prompt), "Passphrase of %s: ", passphrase->file_name);
    char *text = (char *)buffer_extend(&passphrase->text, PASSPHRASE_MAX + 1);
    if (text != NULL && EVP_read_pw_string(text, PASSPHRASE_MAX, prompt, 0) == 0)
        return true;
    buffer_free(&passphrase->text);
    return false;
}

const char *passphrase_need(struct passphrase *passphrase, struct error *err)
{
    if (passphrase->text.len > 0 || ask(passphrase))
        return (const char *)passphrase->text.data;
    error_set(err, ERROR_ARGUMENT, "%s; give it with %s",
              passphrase->is_of_role ? "the role file is encrypted and no passphrase was given"
                                     : "the key is encrypted and no passphrase was given",
              flag_of(passphrase));
    return NULL;
}

static bool was_tried(const struct passphrase *passphrase)
{
    bool is_same = false;
    for (unsigned reading = 0; !is_same && reading < passphrase->reading; reading++) {
        struct buffer earlier = {0};
        put_reading(&earlier, &passphrase->line, reading);
        is_same = earlier.len == passphrase->text.len &&
                  CRYPTO_memcmp(earlier.data, passphrase->text.data, earlier.len) == 0;
        buffer_free(&earlier);
    }
    return is_same;
}

bool passphrase_retry(struct passphrase *passphrase, struct error *err)
{
    if (passphrase->line.len == 0 || strstr(err->text, "the passphrase is wrong") == NULL)
        return false;
    while (++passphrase->reading < READING_COUNT) {
        buffer_free(&passphrase->text);
        put_reading(&passphrase->text, &passphrase->line, passphrase->reading);
        if (!was_tried(passphrase)) {
            put_u8(&passphrase->text, 0);
            return !passphrase->text.failed;
        }
    }
    error_append(err, " (of a file, only the first line is read, and all of that)");
    return false;
}

void passphrase_free(struct passphrase *passphrase)
{
    buffer_free(&passphrase->text);
    buffer_free(&passphrase->line);
}
