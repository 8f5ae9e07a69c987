#include "dealer/cli/output_files.h"

#include "config/file.h"
#include "dealer/cli/armour.h"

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

bool output_check_flag(const struct arguments *arguments, enum flag flag, struct error *err)
{
    const char *path = arguments->value[flag];
    const char *identity = NULL;
    for (size_t i = 0; (identity = flag_value_at(arguments, FLAG_IDENTITY, i)) != NULL; i++) {
        if (output_is_same_file(path, identity))
            return FAIL(err, ERROR_ARGUMENT,
                        "--%s %s would overwrite the identity in use, which is never done; choose "
                        "another name",
                        flag_name(flag), path);
    }
    return new_file_check(path, has_flag(arguments, FLAG_FORCE), err);
}

bool output_check(const struct arguments *arguments, const char *source, struct error *err)
{
    const char *path = arguments->value[FLAG_OUT];
    if (output_is_same_file(path, source))
        return FAIL(err, ERROR_ARGUMENT,
                    "--out %s would overwrite the original key, which is never done; choose "
                    "another name",
                    path);
    return output_check_flag(arguments, FLAG_OUT, err);
}

/* The slot counts only once its file is prepared, so a command may go on after a failure. */
static struct new_file *next_slot(struct error *err)
{
    discard_on_signals();
    if (pending_count < COUNT_OF(pending))
        return &pending[pending_count];
    error_set(err, ERROR_INTERNAL, "too many files to write");
    return NULL;
}

/* Two spellings of one new path would publish one file over the other. */
static bool check_distinct(const struct new_file *file, struct error *err)
{
    for (const struct new_file *earlier = pending; earlier < file; earlier++) {
        char alias[2 * PATH_MAX];
        (void)snprintf(alias, sizeof(alias), "%.*s%.7s", PATH_MAX, earlier->path,
                       file->temporary + strlen(file->path));
        if (output_is_same_file(alias, file->temporary))
            return FAIL(err, ERROR_ARGUMENT, "%s is named for two files; give each its own name",
                        file->path);
    }
    return true;
}

bool output_prepare(const char *path, struct span contents, bool force, struct error *err)
{
    struct new_file *file = next_slot(err);
    bool ok = file != NULL && new_file_prepare(file, path, contents, force, err) &&
              check_distinct(file, err);
    pending_count += ok;
    return ok;
}

/* A pipe cannot be rewritten, and opening it again could block. */
static bool read_again(const char *path, struct buffer *text, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return FAIL(err, ERROR_FILE, "cannot rewrite %s, which is not a regular file; use a copy",
                    path);
    return file_read_up_to(path, ARMOURED_MAX, "file of Hermes", text, err);
}

bool output_prepare_in_place(const char *path, const char *label, struct span pem,
                             struct error *err)
{
    struct buffer before = {0};
    struct buffer after = {0};
    struct new_file *file = next_slot(err);
    bool ok = file != NULL && read_again(path, &before, err);
    if (ok)
        armour_replace(buffer_span(&before), label, pem, &after);
    ok = ok && (!after.failed || FAIL_MEMORY(err)) &&
         new_file_prepare_in_place(file, path, buffer_span(&after), err);
    pending_count += ok;
    buffer_free(&before);
    buffer_free(&after);
    return ok;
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
    bool ok = true;
    for (size_t i = 0; ok && i < pending_count; i++) {
        ok = new_file_publish(&pending[i], err);
        if (ok)
            make_durable(pending[i].path);
    }
    output_discard();
    pending_count = 0;
    return ok;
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
