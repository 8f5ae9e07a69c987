#include "dealer/cli/output_files.h"

#include "config/file.h"
#include "dealer/cli/armour.h"
#include "dealer/cli/interrupts.h"
#include "dealer/cli/overwrite.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* `init` writes the most: one for each node, the admin's and cron's. */
static struct new_file pending[MAX_NODES + 2];
static bool keeps_old[COUNT_OF(pending)];
static size_t pending_count;

void output_discard(void)
{
    for (size_t i = 0; i < COUNT_OF(pending); i++)
        new_file_discard(&pending[i]);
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
    interrupts_hold();
    struct new_file *file = next_slot(err);
    if (file == NULL || !new_file_prepare(file, path, contents, force, err) ||
        !check_distinct(file, err))
        return false;
    keeps_old[pending_count++] = force && overwrite_prepare(file, contents);
    return true;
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

/* It is read again, since another program may have changed the rest meanwhile. */
static bool prepare_rewrite(struct new_file *file, const char *path, const char *label,
                            struct span old, struct span pem, struct error *err)
{
    struct buffer before = {0};
    struct buffer after = {0};
    bool ok = read_again(path, &before, err) &&
              ((label != NULL ? armour_replace(buffer_span(&before), label, pem, &after)
                              : armour_replace_block(buffer_span(&before), old, pem, &after)) ||
               FAIL(err, ERROR_CONFLICT,
                    "%s has changed meanwhile, or mixes encodings; try again, or use a clean copy",
                    path)) &&
              (!after.failed || FAIL_MEMORY(err)) &&
              new_file_prepare_in_place(file, path, buffer_span(&after), err);
    buffer_free(&before);
    buffer_free(&after);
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

static bool rewrite(const char *path, const char *label, struct span old, struct span pem,
                    struct error *err)
{
    struct new_file file = {0};
    interrupts_hold();
    bool ok = prepare_rewrite(&file, path, label, old, pem, err) && new_file_publish(&file, err);
    if (ok)
        make_durable(file.path);
    new_file_discard(&file);
    interrupts_release();
    return ok;
}

bool output_rewrite(const char *path, const char *label, struct span pem, struct error *err)
{
    return rewrite(path, label, NO_BYTES, pem, err);
}

bool output_rewrite_block(const char *path, struct span old, struct span pem, struct error *err)
{
    return rewrite(path, NULL, old, pem, err);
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

bool output_prepare_first_role(const char *path, const struct credentials *credentials, bool force,
                               struct error *err)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !force)
        return FAIL(err, ERROR_FILE,
                    "%s already exists, and its cluster may depend on it; for another cluster, "
                    "choose another --out",
                    path);
    if (!output_prepare_role(path, credentials, force, err))
        return false;
    keeps_old[pending_count - 1] = exists;
    return true;
}

static bool keep_aside(const char *path, struct error *err)
{
    char aside[PATH_MAX];
    if (!file_keep_aside(path, aside, err))
        return false;
    output_note("warning: the old %s may be irreplaceable, and is kept as %s; erase that once you "
                "are sure",
                path, aside);
    return true;
}

bool output_publish(struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < pending_count; i++) {
        ok = (!keeps_old[i] || keep_aside(pending[i].path, err)) &&
             new_file_publish(&pending[i], err);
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
