#include "dealer/import/passphrase.h"

#include "config/names.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PASSPHRASE_MAX 1023

/* Byte by byte, because the key itself may follow the line on the same descriptor. */
static bool read_line(int fd, const char *source, const char *flag, struct buffer *line,
                      struct error *err)
{
    uint8_t byte = 0;
    ssize_t got = 0;
    while (line->len <= PASSPHRASE_MAX && (got = read(fd, &byte, 1)) == 1 && byte != '\n')
        put_u8(line, byte);
    if (got < 0)
        return FAIL(err, ERROR_FILE, "cannot read the passphrase from %s: %s; correct %s", source,
                    strerror(errno), flag);
    if (line->len > 0 && line->data[line->len - 1] == '\r')
        buffer_truncate(line, line->len - 1);
    return true;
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

static bool read_source(const char *source, const char *flag, struct buffer *out, struct error *err)
{
    const char *rest = NULL;
    char what[32];
    uint64_t fd = STDIN_FILENO;
    (void)snprintf(what, sizeof(what), "%s fd:", flag);
    if ((rest = after("file:", source)) != NULL)
        return read_from_file(rest, flag, out, err);
    if ((rest = after("fd:", source)) != NULL || strcmp(source, "stdin") == 0)
        return (rest == NULL || number_parse(rest, what, 0, INT_MAX, &fd, err)) &&
               read_line((int)fd, source, flag, out, err);

    const char *text = after("pass:", source);
    if ((rest = after("env:", source)) != NULL && (text = getenv(rest)) == NULL)
        return FAIL(err, ERROR_ARGUMENT, "the variable %s is not set; export it, or correct %s",
                    rest, flag);
    /* The message omits the value, which may be a passphrase that lacks its prefix. */
    if (text == NULL)
        return FAIL(err, ERROR_ARGUMENT, "%s names no source; use pass:, env:, file:, fd: or stdin",
                    flag);
    put_bytes(out, text, strlen(text));
    return true;
}

bool passphrase_read(struct passphrase *passphrase, const char *source, struct error *err)
{
    const char *flag = passphrase->flag != NULL ? passphrase->flag : "--passin";
    if (!read_source(source, flag, &passphrase->text, err))
        return false;
    if (passphrase->text.len > PASSPHRASE_MAX)
        return FAIL(err, ERROR_ARGUMENT, "the passphrase is longer than %d bytes; correct %s",
                    PASSPHRASE_MAX, flag);
    put_u8(&passphrase->text, 0);
    return !passphrase->text.failed || FAIL_MEMORY(err);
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
    error_set(err, ERROR_ARGUMENT, "%s; give it with --passin",
              passphrase->is_of_role ? "the role file is encrypted and no passphrase was given"
                                     : "the key is encrypted and no passphrase was given");
    return NULL;
}
