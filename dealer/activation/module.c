#include "dealer/activation/module.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool module_find_installed(const char *folder, const char *name, char path[static PATH_MAX])
{
    char program[PATH_MAX];
    char beside[2 * PATH_MAX];
    char under_prefix[2 * PATH_MAX];
    char absolute[PATH_MAX];
    const char *directory = realpath("/proc/self/exe", program) != NULL ? dirname(program) : NULL;
    if (directory != NULL) {
        (void)snprintf(beside, sizeof(beside), "%s/%s", directory, name);
        (void)snprintf(under_prefix, sizeof(under_prefix), "%s/../%s/%s", directory, folder, name);
        if (realpath(beside, path) != NULL || realpath(under_prefix, path) != NULL)
            return true;
    }
    (void)snprintf(absolute, sizeof(absolute), "%s/%s", folder, name);
    return folder[0] == '/' && realpath(absolute, path) != NULL;
}

bool module_choose(const struct arguments *arguments, char path[static PATH_MAX], struct error *err)
{
    const char *given = arguments->value[FLAG_MODULE];
    if (given == NULL)
        return module_find_installed(HERMES_MODULE_DIRECTORY, "hermes.so", path) ||
               FAIL(err, ERROR_FILE,
                    "cannot find hermes.so; install it, or give its path with --module");
    if (given[0] != '/')
        return realpath(given, path) != NULL ||
               FAIL(err, ERROR_FILE, "%s does not exist; give the full path of hermes.so", given);
    return (strpbrk(given, "\r\n") == NULL && snprintf(path, PATH_MAX, "%s", given) < PATH_MAX) ||
           FAIL(err, ERROR_ARGUMENT, "--module is not a usable path");
}

/* In a sticky directory, such as the one for temporary files, only an entry's owner replaces it. */
static bool is_trusted(const struct stat *status, uid_t owner)
{
    bool is_guarded =
        S_ISLNK(status->st_mode) || (S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX) != 0);
    return (status->st_uid == 0 || status->st_uid == owner) &&
           (is_guarded || (status->st_mode & (S_IWGRP | S_IWOTH)) == 0);
}

static bool check_with_parents(const char *path, uid_t owner, struct error *err)
{
    char part[PATH_MAX];
    (void)snprintf(part, sizeof(part), "%s", path);
    for (char *end = part + strlen(part); end != NULL && end > part; end = strrchr(part, '/')) {
        struct stat status;
        *end = '\0';
        if (lstat(part, &status) != 0 || !is_trusted(&status, owner))
            return FAIL(err, ERROR_DENIED,
                        "another user can change %s, and so could run code in every program that "
                        "uses OpenSSL; install hermes.so where only root writes, or pass --unsafe",
                        part);
    }
    return true;
}

static bool check_open_with_parents(const char *path, struct error *err)
{
    char part[PATH_MAX];
    (void)snprintf(part, sizeof(part), "%s", path);
    for (char *end = part + strlen(part); end != NULL && end > part; end = strrchr(part, '/')) {
        struct stat status;
        *end = '\0';
        if (stat(part, &status) != 0)
            continue;
        bool is_directory = S_ISDIR(status.st_mode);
        if ((status.st_mode & (is_directory ? S_IXOTH : S_IROTH)) == 0)
            return FAIL(err, ERROR_DENIED,
                        "other users cannot %s %s, so their programs cannot load Hermes; run "
                        "'chmod o+%c' on it, or install hermes.so elsewhere",
                        is_directory ? "enter" : "read", part, is_directory ? 'x' : 'r');
    }
    return true;
}

bool module_check_readable(const char *path, struct error *err)
{
    char target[PATH_MAX];
    return check_open_with_parents(path, err) &&
           (realpath(path, target) == NULL || check_open_with_parents(target, err));
}

bool module_check_trusted(const char *path, const char *conf, struct error *err)
{
    char target[PATH_MAX];
    struct stat status;
    uid_t owner = stat(conf, &status) == 0 ? status.st_uid : 0;
    if (realpath(path, target) == NULL)
        return FAIL(err, ERROR_FILE, "cannot find %s: %s; give the full path of hermes.so", path,
                    strerror(errno));
    return check_with_parents(path, owner, err) && check_with_parents(target, owner, err);
}
