#include "dealer/cli/output_files.h"
#include "dealer/commands/commands.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char before_module[] =
    "# Activates Hermes beside OpenSSL's default provider. Point OPENSSL_CONF at this file.\n"
    "openssl_conf = init\n"
    "# OpenSSL 4.0's 'x509 -req' would otherwise read the line above as an extension.\n"
    "extensions = none\n"
    "\n[none]\n"
    "\n[init]\n"
    "providers = providers\n"
    "alg_section = algorithms\n"
    "\n[algorithms]\n"
    "# Keeps ordinary keys with the default provider.\n"
    "default_properties = ?provider!=hermes\n"
    "\n[providers]\n"
    "default = default_sect\n"
    "hermes = hermes_sect\n"
    "\n[default_sect]\n"
    "activate = 1\n"
    "\n[hermes_sect]\n"
    "module = ";

/* Beside this program in a build tree, or under the prefix that it was installed to. */
static bool find_module(char path[static PATH_MAX], struct error *err)
{
    static const char *const places[] = {".", "../" HERMES_MODULE_DIRECTORY};
    char program[PATH_MAX];
    const char *directory = realpath("/proc/self/exe", program) != NULL ? dirname(program) : NULL;
    for (size_t i = 0; directory != NULL && i < COUNT_OF(places); i++) {
        char candidate[2 * PATH_MAX];
        (void)snprintf(candidate, sizeof(candidate), "%s/%s/hermes.so", directory, places[i]);
        if (realpath(candidate, path) != NULL)
            return true;
    }
    return realpath(HERMES_MODULE_DIRECTORY "/hermes.so", path) != NULL ||
           FAIL(err, ERROR_FILE,
                "cannot find hermes.so; install it, or give its path with --module");
}

/* An absolute path is taken as it is, since the file may be for another host. */
static bool take_module(const char *given, char path[static PATH_MAX], struct error *err)
{
    if (given[0] != '/')
        return realpath(given, path) != NULL ||
               FAIL(err, ERROR_FILE, "%s does not exist; give the full path of hermes.so", given);
    if (strpbrk(given, "\r\n") != NULL || snprintf(path, PATH_MAX, "%s", given) >= PATH_MAX)
        return FAIL(err, ERROR_ARGUMENT, "--module is not a usable path");
    if (access(path, R_OK) != 0)
        output_note("warning: %s does not exist here, and OpenSSL ignores a wrong path in silence",
                    path);
    return true;
}

int command_openssl_conf(const struct arguments *arguments, struct error *err)
{
    const char *given = arguments->value[FLAG_MODULE];
    char path[PATH_MAX];
    if (!(given != NULL ? take_module(given, path, err) : find_module(path, err)))
        return EXIT_FAILURE;
    (void)fputs(before_module, stdout);
    for (const char *c = path; *c != '\0'; c++)
        printf(strchr("$#\"'`\\", *c) != NULL ? "\\%c" : "%c", *c);
    puts("\nactivate = 1");
    return EXIT_SUCCESS;
}
