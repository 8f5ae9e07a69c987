#include "dealer/activation/system_file.h"

#include "config/file.h"

#include <errno.h>
#include <openssl/x509.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The first line end is Hermes's too, so a file that lacks its last one is restored exactly. */
#define BEGIN_MARK "\n# BEGIN hermes-dealer activate"
#define END_MARK "\n# END hermes-dealer activate"

static const char opening[] =
    BEGIN_MARK "\n# Do not edit these lines. 'hermes-dealer deactivate' removes them.\n"
               "# Run 'hermes-dealer activate' again if you change the providers or "
               "default_properties above.\n";
/* Without it, such a file looks like one in which a setting was put directly above BEGIN. */
#define UNENDED_MARK "# The text above had no line end after it."
static const char closing[] = END_MARK ". The provider's settings may follow.\n";

static size_t find(struct span text, size_t from, const char *mark)
{
    const uint8_t *found =
        from < text.len ? memmem(text.data + from, text.len - from, mark, strlen(mark)) : NULL;
    return found != NULL ? (size_t)(found - text.data) : text.len;
}

static size_t next_line(struct span text, size_t from)
{
    size_t end = find(text, from, "\n");
    return end < text.len ? end + 1 : end;
}

/* After the last setting before another section or a directive. */
static size_t end_of_settings(struct span text, size_t from)
{
    size_t end = from;
    for (size_t at = from; at < text.len; at++) {
        if (text.data[at] == '[' || text.data[at] == '.')
            break;
        if (strchr(" \t\r\n", text.data[at]) != NULL)
            continue;
        size_t next = next_line(text, at);
        end = text.data[at] != '#' ? next : end;
        at = next - 1;
    }
    return end;
}

/* The line end before BEGIN is Hermes's if it ends a blank line, or if Hermes had to add it. */
static size_t own_length(struct span text, size_t begin, bool text_follows)
{
    bool is_crlf = text.data[begin + strlen(BEGIN_MARK)] == '\r';
    size_t len = begin - (is_crlf && begin > 0 && text.data[begin - 1] == '\r');
    bool is_blank = len == 0 || text.data[len - 1] == '\n';
    bool was_added = find(text, begin, UNENDED_MARK) < text.len;
    return is_blank || (was_added && !text_follows) ? len : begin + 1;
}

static bool take_apart(struct system_file *file, struct error *err)
{
    struct span text = buffer_span(&file->text);
    size_t begin = find(text, 0, BEGIN_MARK);
    size_t end = find(text, 0, END_MARK);
    if (begin == text.len && end == text.len) {
        put_span(&file->own, text);
        return true;
    }
    if (end < begin || end == text.len || find(text, begin + 1, BEGIN_MARK) < text.len)
        return FAIL(err, ERROR_MALFORMED,
                    "%s does not have one BEGIN and one END line around Hermes's lines; remove "
                    "those lines with an editor",
                    file->path);
    size_t settings = next_line(text, end + 1);
    size_t rest = end_of_settings(text, settings);
    put_bytes(&file->own, text.data, own_length(text, begin, rest < text.len));
    file->adjoins = file->own.len > begin && rest == text.len;
    put_bytes(&file->own, text.data + rest, text.len - rest);
    put_bytes(&file->settings, text.data + settings, rest - settings);
    return true;
}

/* Links are not resolved, so that an include follows one that is later changed. */
static bool choose_path(const char *given, char path[static PATH_MAX], struct error *err)
{
    char directory[PATH_MAX] = "";
    int len = PATH_MAX;
    if (given == NULL)
        len = snprintf(path, PATH_MAX, "%s/openssl.cnf", X509_get_default_cert_area());
    else if (given[0] == '/')
        len = snprintf(path, PATH_MAX, "%s", given);
    else if (getcwd(directory, sizeof(directory)) != NULL)
        len = snprintf(path, PATH_MAX, "%s/%s", directory, given);
    return (len < PATH_MAX && strpbrk(path, "\r\n") == NULL) ||
           FAIL(err, ERROR_ARGUMENT, "--system-conf is not a usable path; give the full path");
}

bool system_file_read(struct system_file *file, const struct arguments *arguments,
                      struct error *err)
{
    const char *given = arguments->value[FLAG_SYSTEM_CONF];
    if (!choose_path(given, file->path, err))
        return false;
    file->exists = given != NULL || access(file->path, F_OK) == 0 || errno != ENOENT;
    return !file->exists ||
           (file_read_up_to(file->path, FILE_MAX, "openssl.cnf", &file->text, err) &&
            take_apart(file, err) &&
            ((!file->own.failed && !file->settings.failed) || FAIL_MEMORY(err)));
}

bool system_file_parse(struct system_file *file, struct error *err)
{
    file->conf = conf_parse(buffer_span(&file->own), file->path, err);
    return file->conf != NULL;
}

void system_file_put_with(const struct system_file *file, struct span lines, struct buffer *out)
{
    struct span own = buffer_span(&file->own);
    const char *start = file->adjoins ? opening + 1 : opening;
    put_span(out, own);
    put_bytes(out, start, strlen(start));
    if (own.len > 0 && own.data[own.len - 1] != '\n')
        put_bytes(out, UNENDED_MARK "\n", strlen(UNENDED_MARK "\n"));
    put_span(out, lines);
    put_bytes(out, closing, strlen(closing));
    put_span(out, buffer_span(&file->settings));
}

void system_file_free(struct system_file *file)
{
    buffer_free(&file->text);
    buffer_free(&file->own);
    buffer_free(&file->settings);
    NCONF_free(file->conf);
    file->conf = NULL;
}
