/* OpenSSL reports none of these mistakes, so its file is read a second time to find them. */
#include "dealer/commands/check_conf.h"

#include "config/provider_settings.h"
#include "crypto/context.h"
#include "dealer/activation/losses.h"
#include "dealer/cli/result.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INACTIVE "the Hermes provider is not active: "
#define WRITE_AGAIN "write it again with 'hermes-dealer openssl-conf' or 'hermes-dealer activate'"

static const char *start_of(const CONF *conf)
{
    return conf_value(conf, "default", START_OPENSSL);
}

static bool fail_as_unset(struct error *err)
{
    return FAIL(err, ERROR_ARGUMENT,
                INACTIVE "OPENSSL_CONF is not set; run 'hermes-dealer activate', or write a file "
                         "with 'hermes-dealer openssl-conf' and set OPENSSL_CONF to it");
}

static bool read_conf(CONF *conf, const char *path, struct error *err)
{
    long line = 0;
    if (access(path, R_OK) != 0)
        return FAIL(err, ERROR_FILE,
                    INACTIVE "cannot read %s: %s; correct OPENSSL_CONF or the file's permissions",
                    path, strerror(errno));
    return NCONF_load(conf, path, &line) > 0 ||
           FAIL(err, ERROR_MALFORMED,
                INACTIVE "%s has a syntax error on line %ld; correct it, or " WRITE_AGAIN, path,
                line);
}

static bool loads_by_itself(const char *module)
{
    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
    OSSL_PROVIDER *provider = library != NULL ? OSSL_PROVIDER_load(library, module) : NULL;
    bool loads = provider != NULL && OSSL_PROVIDER_unload(provider) == 1;
    OSSL_LIB_CTX_free(library);
    return loads;
}

static bool explain_inactive(const CONF *conf, const struct conf_provider *hermes, const char *path,
                             struct error *err)
{
    const char *module = conf_value(conf, hermes->section, "module");
    const char *named = getenv("OPENSSL_CONF");
    if (!hermes->is_active && (named == NULL || named[0] == '\0'))
        return fail_as_unset(err);
    if (!hermes->is_active)
        return FAIL(err, ERROR_ARGUMENT,
                    INACTIVE "%s does not activate it; run 'hermes-dealer activate', or point "
                             "OPENSSL_CONF at the output of 'hermes-dealer openssl-conf'",
                    path);
    if (module == NULL || module[0] != '/')
        return FAIL(err, ERROR_ARGUMENT,
                    INACTIVE "%s does not give the full path of hermes.so; " WRITE_AGAIN, path);
    if (access(module, R_OK) != 0)
        return FAIL(err, ERROR_FILE,
                    INACTIVE "the module path in %s is wrong: %s: %s; install hermes.so there, "
                             "or " WRITE_AGAIN,
                    path, module, strerror(errno));
    if (loads_by_itself(module))
        return FAIL(err, ERROR_MALFORMED,
                    INACTIVE "OpenSSL stops at an earlier setting in %s; to see which, put "
                             "'config_diagnostics = 1' at its top and run 'openssl rand 1'",
                    path);
    return FAIL(err, ERROR_ARGUMENT,
                INACTIVE
                "OpenSSL did not load the module %s; check with ldd that it is a hermes.so "
                "for this OpenSSL, and compare %s with 'hermes-dealer openssl-conf'",
                module, path);
}

/* The advice keeps every other clause, since those are the system's policy. */
static bool advise_properties(const char *query, struct error *err)
{
    char clause[PROPERTIES_MAX];
    error_append(err, "; set it to ");
    while (properties_next(&query, clause)) {
        if (!clause_is_about(clause, "provider"))
            error_append(err, "%s,", clause);
    }
    error_append(err, PREFER_OTHERS);
    return false;
}

/* Hermes offers "RSA" and "EC" too, so it must be allowed for those but never preferred. */
static bool check_properties(const CONF *conf, const char *path, struct error *err)
{
    char query[PROPERTIES_MAX];
    char clause[PROPERTIES_MAX];
    (void)conf_properties(conf, start_of(conf), query);
    (void)properties_find(query, "provider", clause);
    if (strcmp(clause + (clause[0] == '?'), "provider=hermes") == 0)
        error_set(err, ERROR_ARGUMENT,
                  "default_properties in %s prefers Hermes, which breaks ordinary keys", path);
    else if (query[0] == '\0')
        error_set(err, ERROR_ARGUMENT,
                  "%s has no default_properties to keep ordinary keys from Hermes", path);
    else if (clause[0] == '\0')
        error_set(err, ERROR_ARGUMENT,
                  "default_properties in %s does not keep ordinary keys from Hermes", path);
    else if (clause[0] != '?')
        error_set(err, ERROR_ARGUMENT,
                  "default_properties in %s lacks the '?', so no key file can load", path);
    else
        return true;
    return advise_properties(query, err);
}

/* A host may have chosen the FIPS provider in the place of the default one. */
static bool check_default_provider(const char *path, struct error *err)
{
    return OSSL_PROVIDER_available(NULL, "default") || OSSL_PROVIDER_available(NULL, "fips") ||
           FAIL(err, ERROR_ARGUMENT,
                "OpenSSL's default provider is not active beside Hermes in %s; activate it there",
                path);
}

bool check_not_fips(struct error *err)
{
    (void)OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    return !EVP_default_properties_is_fips_enabled(NULL) ||
           FAIL(err, ERROR_UNSUPPORTED,
                "OpenSSL is in FIPS mode (fips=yes), which excludes Hermes because it is not FIPS "
                "validated; use key files only on hosts that do not need FIPS mode");
}

static bool check_loaded(const CONF *conf, const char *path, struct error *err)
{
    struct conf_provider hermes = {.name = "hermes"};
    (void)conf_find_hermes(conf, start_of(conf), &hermes);
    return (OSSL_PROVIDER_available(NULL, hermes.name) ||
            explain_inactive(conf, &hermes, path, err)) &&
           check_default_provider(path, err) && check_properties(conf, path, err);
}

bool check_openssl_conf(struct error *err)
{
    if (!check_not_fips(err))
        return false;
    const char *named = getenv("OPENSSL_CONF");
    char *path = CONF_get1_default_config_file();
    CONF *conf = NCONF_new_ex(crypto_context(), NULL);
    bool ok =
        ((path != NULL && conf != NULL) || FAIL_MEMORY(err)) &&
        ((named != NULL && named[0] != '\0') || access(path, F_OK) == 0 || fail_as_unset(err)) &&
        read_conf(conf, path, err) && check_loaded(conf, path, err);
    NCONF_free(conf);
    OPENSSL_free(path);
    return ok;
}

/* Writing the lines again is no cure here, since 'activate' refuses FIPS mode. */
static bool compare_fips(const CONF *conf, const char *path, const struct system_file *system,
                         struct error *err)
{
    if (!conf_is_fips(system->conf) || conf_is_fips(conf))
        return true;
    error_set(err, ERROR_CONFLICT,
              "Hermes's lines in %s keep FIPS mode off, although the system's settings ask for it; "
              "Hermes cannot work in that mode, so give each server an ordinary key, then ",
              path);
    if (system->own.len == system->text.len)
        error_append(err, "stop using that file");
    else
        error_append(err, "run 'hermes-dealer deactivate'%s",
                     strcmp(path, system->path) != 0 ? " and unset OPENSSL_CONF" : "");
    return false;
}

bool check_fips_kept(const struct system_file *system, struct error *err)
{
    struct error ignored; /* 'activate' replaces lines that are damaged */
    CONF *whole = conf_parse(buffer_span(&system->text), system->path, &ignored);
    bool ok = whole == NULL || compare_fips(whole, system->path, system, err);
    NCONF_free(whole);
    return ok;
}

static bool compare_with_system(const CONF *conf, const char *path, struct system_file *system,
                                struct error *err)
{
    struct losses losses = {0};
    if (!compare_fips(conf, path, system, err))
        return false;
    losses_find(system->conf, conf, &losses);
    if (losses.count == 0)
        return true;
    error_set(err, ERROR_CONFLICT, "%s drops or changes what %s sets: %s", path, system->path,
              losses.names);
    if (losses.count > LOSSES_NAMED)
        error_append(err, " and %u more", losses.count - LOSSES_NAMED);
    error_append(err, "; " WRITE_AGAIN);
    return false;
}

static bool is_setting(const char *name)
{
    static const char *const known[] = {"module", "activate", "identity", "soft_load",
                                        PROVIDER_SETTINGS};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcmp(name, known[i]) == 0)
            return true;
    }
    return false;
}

/* Hermes's section ends the file, so it also gets lines that were meant for the one before it. */
static void warn_of_stray_settings(const CONF *conf, const char *path)
{
    struct conf_provider hermes = {0};
    const CONF_VALUE *entry = NULL;
    (void)conf_find_hermes(conf, start_of(conf), &hermes);
    for (int i = 0; (entry = conf_entry(conf, hermes.section, i)) != NULL; i++) {
        struct error warning;
        if (is_setting(entry->name))
            continue;
        error_set(&warning, ERROR_ARGUMENT,
                  "%.60s in %s has no effect, since it is in Hermes's section; correct its name, "
                  "or move it to the section that it is for",
                  entry->name, path);
        result_warn(&warning);
    }
}

void check_policy_of(const char *path, const struct arguments *arguments)
{
    struct error warning;
    struct system_file system = {0};
    CONF *conf = NCONF_new_ex(crypto_context(), NULL);
    bool is_read = ((path != NULL && conf != NULL) || FAIL_MEMORY(&warning)) &&
                   read_conf(conf, path, &warning);
    bool is_kept =
        is_read &&
        ((system_file_read(&system, arguments, &warning) && system_file_parse(&system, &warning)) ||
         FAIL_IN(&warning, "cannot tell whether the system's policy is kept")) &&
        compare_with_system(conf, path, &system, &warning);
    if (!is_kept)
        result_warn(&warning);
    if (is_read)
        warn_of_stray_settings(conf, path);
    system_file_free(&system);
    NCONF_free(conf);
}

void check_system_policy(const struct arguments *arguments)
{
    char *path = CONF_get1_default_config_file();
    check_policy_of(path, arguments);
    OPENSSL_free(path);
}
