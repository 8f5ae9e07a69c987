/* Activation for every program on the host, by lines at the end of the system's openssl.cnf. */
#include "config/file.h"
#include "dealer/activation/lines.h"
#include "dealer/activation/module.h"
#include "dealer/activation/system_file.h"
#include "dealer/activation/trial.h"
#include "dealer/cli/output_files.h"
#include "dealer/cli/result.h"
#include "dealer/commands/check_conf.h"
#include "dealer/commands/commands.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_is_file(const char *path, struct error *err)
{
    struct stat status;
    return (stat(path, &status) == 0 && S_ISREG(status.st_mode)) ||
           FAIL(err, ERROR_FILE,
                "%s is absent or not a regular file; create it empty, or name another with "
                "--system-conf",
                path);
}

static bool check_not_edited(const struct system_file *system, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(system->path, &text, err) &&
              (span_equal_var(buffer_span(&text), buffer_span(&system->text)) ||
               FAIL(err, ERROR_CONFLICT, "%s has just been edited; run this again", system->path));
    buffer_free(&text);
    return ok;
}

static bool prepare(struct new_file *file, const char *path, struct span text, struct error *err)
{
    if (new_file_prepare_in_place(file, path, text, err))
        return true;
    if (geteuid() != 0)
        error_append(err, ", or run this as root");
    return false;
}

/* Signals wait, so that an interruption leaves no second file beside the system's. */
static bool replace(const struct system_file *system, struct span text, bool try_first,
                    struct error *err)
{
    struct new_file file = {0};
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_BLOCK, &all, &before);
    bool ok = prepare(&file, system->path, text, err) &&
              (!try_first || activation_try(file.temporary, err)) &&
              check_not_edited(system, err) && new_file_publish(&file, err);
    if (!ok)
        error_prefix(err, "%s is left as it was", system->path);
    else if (!file_sync_parent(file.path))
        output_note("warning: a crash may undo the change to %s: %s", file.path, strerror(errno));
    new_file_discard(&file);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return ok;
}

static bool install(const struct system_file *system, struct span text, struct error *err)
{
    if (span_equal_var(text, buffer_span(&system->text))) {
        if (!activation_try(system->path, err))
            return false;
        result_unchanged("Hermes is active in %s", system->path);
        return true;
    }
    if (!replace(system, text, true, err))
        return false;
    printf("Activated Hermes in %s. Restart each server that will use a key file.\n"
           "'hermes-dealer deactivate' undoes this.\n",
           system->path);
    return true;
}

static bool activate(struct system_file *system, const struct arguments *arguments,
                     struct error *err)
{
    char module[PATH_MAX];
    struct buffer lines = {0};
    struct buffer text = {0};
    bool ok =
        check_is_file(system->path, err) && system_file_parse(system, err) &&
        check_fips_kept(system, err) && check_not_fips(err) &&
        module_choose(arguments, module, err) &&
        (has_flag(arguments, FLAG_UNSAFE) || module_check_trusted(module, system->path, err)) &&
        activation_put_lines(system->conf, module, &lines, err);
    if (ok) {
        result_text("module", module);
        system_file_put_with(system, buffer_span(&lines), &text);
        ok = (!text.failed || FAIL_MEMORY(err)) && install(system, buffer_span(&text), err);
    }
    struct error warning;
    if (ok && !module_check_readable(module, &warning))
        output_note("warning: %s", warning.text);
    buffer_free(&lines);
    buffer_free(&text);
    return ok;
}

/* A trial is this very command, in a process that has loaded the file. */
static bool test_activation(const char *path, const struct arguments *arguments, struct error *err)
{
    const char *loaded = getenv("OPENSSL_CONF");
    bool is_loaded = loaded != NULL && strcmp(loaded, path) == 0;
    if (!(is_loaded ? check_openssl_conf(err) : activation_try(path, err)))
        return false;
    result_changed(false);
    printf("Hermes is active in %s.\n", path);
    check_policy_of(path, arguments);
    return true;
}

int command_activate(const struct arguments *arguments, struct error *err)
{
    struct system_file system = {0};
    bool ok = system_file_read(&system, arguments, err) &&
              (has_flag(arguments, FLAG_CHECK) ? test_activation(system.path, arguments, err)
                                               : activate(&system, arguments, err));
    result_text("file", system.path);
    system_file_free(&system);
    return exit_status(ok);
}

static void warn_if_still_active(struct system_file *system)
{
    struct error ignored;
    struct conf_provider hermes;
    if (system_file_parse(system, &ignored) &&
        conf_find_hermes(system->conf, conf_value(system->conf, "default", START_OPENSSL),
                         &hermes) &&
        hermes.is_active)
        output_note("warning: the section [%s] still activates Hermes; remove it with an editor",
                    hermes.section);
}

static bool deactivate(const struct system_file *system, struct error *err)
{
    if (system->own.len == system->text.len) {
        result_unchanged("%s has no lines from 'hermes-dealer activate'", system->path);
        return true;
    }
    if (!replace(system, buffer_span(&system->own), false, err))
        return false;
    printf("Removed Hermes from %s. A server that names a key file will not start again.\n",
           system->path);
    if (system->settings.len > 0)
        printf("These settings of the provider went with it:\n%.*s\n", (int)system->settings.len,
               (const char *)system->settings.data);
    return true;
}

int command_deactivate(const struct arguments *arguments, struct error *err)
{
    struct system_file system = {0};
    bool ok = system_file_read(&system, arguments, err) && deactivate(&system, err);
    if (ok)
        warn_if_still_active(&system);
    result_text("file", system.path);
    system_file_free(&system);
    return exit_status(ok);
}
