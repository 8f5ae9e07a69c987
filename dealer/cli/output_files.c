#include "dealer/cli/output_files.h"

#include "config/file.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* `init` writes the most: one for each node, the admin's and cron's. */
static struct new_file pending[MAX_NODES + 2];
static size_t pending_count;

void output_discard(void)
{
    for (size_t i = 0; i < COUNT_OF(pending); i++)
        new_file_discard(&pending[i]);
}

static void discard_and_die(int number)
{
    output_discard();
    (void)raise(number);
}

static void discard_on_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    const struct sigaction action = {.sa_handler = discard_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            (void)sigaction(numbers[i], &action, NULL);
    }
}

bool output_is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return b != NULL && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool output_check(const struct arguments *arguments, const char *source, struct error *err)
{
    const char *path = arguments->value[FLAG_OUT];
    if (output_is_same_file(path, source) ||
        output_is_same_file(path, arguments->value[FLAG_IDENTITY]))
        return FAIL(err, ERROR_ARGUMENT,
                    "--out %s would overwrite the %s, which is never done; choose another name",
                    path, output_is_same_file(path, source) ? "original key" : "identity in use");
    return new_file_check(path, has_flag(arguments, FLAG_FORCE), err);
}

bool output_prepare(const char *path, struct span contents, bool force, struct error *err)
{
    if (pending_count == COUNT_OF(pending))
        return FAIL(err, ERROR_INTERNAL, "too many files to write");
    discard_on_signals();
    return new_file_prepare(&pending[pending_count++], path, contents, force, err);
}

bool output_prepare_role(const char *path, const struct credentials *credentials, bool force,
                         struct error *err)
{
    struct buffer pem = {0};
    bool ok = role_file_encode(credentials, &pem, err) &&
              output_prepare(path, buffer_span(&pem), force, err);
    buffer_free(&pem);
    return ok;
}

/* The file is in place and may have replaced another, so it is too late to fail the command. */
static void make_durable(const char *path)
{
    /* EACCES and EINVAL mean that this directory can never be synced, which is not a fault. */
    if (!file_sync_parent(path) && errno != EACCES && errno != EINVAL)
        output_note("warning: %s is written, but a crash could still lose it: %s; copy it to "
                    "another disk",
                    path, strerror(errno));
}

bool output_publish(struct error *err)
{
    for (size_t i = 0; i < pending_count; i++) {
        if (!new_file_publish(&pending[i], err))
            return false;
        make_durable(pending[i].path);
    }
    pending_count = 0;
    return true;
}

void output_note(const char *format, ...)
{
    char text[2 * ERROR_TEXT_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    (void)fflush(stdout);
    (void)fprintf(stderr, "hermes-dealer: %s\n", text);
}
