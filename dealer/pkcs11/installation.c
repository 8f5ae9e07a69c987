#include "dealer/pkcs11/installation.h"

#include "dealer/activation/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODULE_NAME "hermes-pkcs11.so"
#define REGISTRATION "/hermes.module"
#define LOCAL_REGISTRATION P11_KIT_LOCAL_CONFIGS REGISTRATION

bool pkcs11_find(const struct arguments *arguments, char path[static PATH_MAX], struct error *err)
{
    const char *given = arguments->value[FLAG_MODULE];
    if (given != NULL)
        return realpath(given, path) != NULL ||
               FAIL(err, ERROR_FILE, "%s does not exist; give the full path of " MODULE_NAME,
                    given);
    return module_find_installed(HERMES_PKCS11_DIRECTORY, MODULE_NAME, path) ||
           realpath(P11_KIT_MODULES "/" MODULE_NAME, path) != NULL ||
           FAIL(err, ERROR_FILE,
                "cannot find hermes-pkcs11.so; install it, or give its path with --module");
}

/* False if the file has no line "module: PATH". An empty PATH turns the module off. */
static bool read_registration(const char *registration, char path[static PATH_MAX])
{
    char line[PATH_MAX / 2];
    bool is_set = false;
    FILE *file = fopen(registration, "re");
    while (file != NULL && fgets(line, sizeof(line), file) != NULL) {
        int start = 0;
        if (sscanf(line, " module : %n", &start) != 0 || start == 0)
            continue;
        char *name = line + start;
        for (size_t len = strlen(name); len > 0 && strchr(" \t\r\n", name[len - 1]) != NULL;)
            name[--len] = '\0';
        (void)snprintf(path, PATH_MAX, "%s%s", name[0] == '/' ? "" : P11_KIT_MODULES "/", name);
        is_set = true;
    }
    if (file != NULL)
        (void)fclose(file);
    return is_set;
}

bool pkcs11_check_registered(const char *module, struct error *err)
{
    char named[PATH_MAX];
    char resolved[PATH_MAX];
    return ((read_registration(LOCAL_REGISTRATION, named) ||
             read_registration(P11_KIT_PACKAGE_CONFIGS REGISTRATION, named)) &&
            realpath(named, resolved) != NULL && strcmp(resolved, module) == 0) ||
           FAIL(err, ERROR_FILE,
                "the module is not registered with p11-kit, so programs need its path; to register "
                "it, write 'module: %s' in %s",
                module, LOCAL_REGISTRATION);
}
