/* OpenSSL reports none of these mistakes, so its file is read a second time to find them. */
#include "dealer/commands/check_conf.h"

#include "crypto/context.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/conf.h>
#include <openssl/provider.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INACTIVE "the Hermes provider is not active: "
#define WRITE_AGAIN "write it again with 'hermes-dealer openssl-conf'"
#define SET_PROPERTIES "set it to ?provider!=hermes"

/* NULL without a section, so that calls can be chained. */
static const char *value_in(const CONF *conf, const char *section, const char *name)
{
    return section != NULL ? NCONF_get_string(conf, section, name) : NULL;
}

static const char *section_for(const CONF *conf, const char *topic)
{
    return value_in(conf, value_in(conf, "default", "openssl_conf"), topic);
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

static bool explain_inactive(const CONF *conf, const char *path, struct error *err)
{
    const char *section = value_in(conf, section_for(conf, "providers"), "hermes");
    const char *module = value_in(conf, section, "module");
    if (value_in(conf, section, "activate") == NULL)
        return FAIL(err, ERROR_ARGUMENT,
                    INACTIVE "%s does not activate it; point OPENSSL_CONF at the output of "
                             "'hermes-dealer openssl-conf'",
                    path);
    if (module == NULL || module[0] != '/')
        return FAIL(err, ERROR_ARGUMENT,
                    INACTIVE "%s does not give the full path of hermes.so; " WRITE_AGAIN, path);
    if (access(module, R_OK) != 0)
        return FAIL(err, ERROR_FILE,
                    INACTIVE "the module path in %s is wrong: %s: %s; install hermes.so there, "
                             "or " WRITE_AGAIN,
                    path, module, strerror(errno));
    return FAIL(err, ERROR_ARGUMENT,
                INACTIVE
                "OpenSSL did not load the module %s; check with ldd that it is a hermes.so "
                "for this OpenSSL, and compare %s with 'hermes-dealer openssl-conf'",
                module, path);
}

/* A query's clause about the provider, such as "?provider!=hermes", without spaces or quotes. */
static const char *provider_clause(const char *query, char *plain, size_t size)
{
    size_t len = 0;
    for (; query != NULL && *query != '\0' && len + 1 < size; query++) {
        if (strchr(" \t\"'", *query) == NULL)
            plain[len++] = (char)tolower((unsigned char)*query);
    }
    plain[len] = '\0';
    for (const char *clause = NULL; (clause = strsep(&plain, ",")) != NULL;) {
        if (strncmp(clause + (clause[0] == '?'), "provider", strlen("provider")) == 0)
            return clause;
    }
    return "";
}

/* Hermes offers "RSA" and "EC" too, so it must be allowed for those but never preferred. */
static bool check_properties(const CONF *conf, const char *path, struct error *err)
{
    char plain[512];
    const char *query = value_in(conf, section_for(conf, "alg_section"), "default_properties");
    const char *clause = provider_clause(query, plain, sizeof(plain));
    if (strcmp(clause + (clause[0] == '?'), "provider=hermes") == 0)
        return FAIL(
            err, ERROR_ARGUMENT,
            "default_properties in %s prefers Hermes, which breaks ordinary keys; " SET_PROPERTIES,
            path);
    if (clause[0] == '\0')
        return FAIL(
            err, ERROR_ARGUMENT,
            "%s has no default_properties to keep ordinary keys from Hermes; " SET_PROPERTIES
            ", as 'hermes-dealer openssl-conf' does",
            path);
    return clause[0] == '?' ||
           FAIL(err, ERROR_ARGUMENT,
                "default_properties in %s lacks the '?', so no key file can load; " SET_PROPERTIES,
                path);
}

static bool check_default_provider(const char *path, struct error *err)
{
    return OSSL_PROVIDER_available(NULL, "default") ||
           FAIL(err, ERROR_ARGUMENT,
                "OpenSSL's default provider is not active beside Hermes in %s; " WRITE_AGAIN, path);
}

bool check_openssl_conf(struct error *err)
{
    (void)OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    bool is_active = OSSL_PROVIDER_available(NULL, "hermes");
    const char *named = getenv("OPENSSL_CONF");
    if (!is_active && (named == NULL || named[0] == '\0'))
        return FAIL(err, ERROR_ARGUMENT,
                    INACTIVE "OPENSSL_CONF is not set; write a file with 'hermes-dealer "
                             "openssl-conf' and set OPENSSL_CONF to it");
    char *path = CONF_get1_default_config_file();
    CONF *conf = NCONF_new_ex(crypto_context(), NULL);
    bool ok = ((path != NULL && conf != NULL) || FAIL_MEMORY(err)) && read_conf(conf, path, err) &&
              (is_active || explain_inactive(conf, path, err)) &&
              check_default_provider(path, err) && check_properties(conf, path, err);
    NCONF_free(conf);
    OPENSSL_free(path);
    return ok;
}
