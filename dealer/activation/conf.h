/* An openssl.cnf, read as OpenSSL reads it. A NULL section counts as an empty one. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <openssl/conf.h>

/* The settings that name a program's first section. Node.js reads only its own. */
#define START_OPENSSL "openssl_conf"
#define START_NODEJS "nodejs_conf"

#define PROPERTIES_MAX 1024
#define PREFER_OTHERS "?provider!=hermes"

/* Follows includes. `name` is for the message. */
CONF *conf_parse(struct span text, const char *name, struct error *err);
bool conf_has_section(const CONF *conf, const char *section);
/* NULL after the last. */
const CONF_VALUE *conf_entry(const CONF *conf, const char *section, int at);
/* Unlike NCONF_get_string, it does not fall back on the default section. */
const char *conf_value(const CONF *conf, const char *section, const char *name);
/* OpenSSL runs "providers.more" as "providers", so a first section may name a module twice. */
bool conf_is_module(const CONF_VALUE *entry, const char *module);
/* The section that the module gets last. */
const char *conf_module_section(const CONF *conf, const char *start, const char *module);

struct conf_provider {
    const char *name;
    const char *section;
    const char *listed_by; /* "providers", perhaps with a suffix */
    bool is_active;
    bool is_hermes;
};

/* The providers that a first section lists, from 0 on. */
bool conf_provider_at(const CONF *conf, const char *start, int at, struct conf_provider *provider);
bool conf_find_hermes(const CONF *conf, const char *start, struct conf_provider *provider);

/* The default properties, with fips_mode spelt as a clause. False if they are too long. */
bool conf_properties(const CONF *conf, const char *start, char query[static PROPERTIES_MAX]);
/* Whether it puts the programs that read openssl_conf in FIPS mode. */
bool conf_is_fips(const CONF *conf);
/* Takes a query's next clause, in lower case and without spaces or quotes. */
bool properties_next(const char **query, char clause[static PROPERTIES_MAX]);
bool clause_is_about(const char *clause, const char *property);
/* Leaves `clause` empty if the query has none about that property. */
bool properties_find(const char *query, const char *property, char clause[static PROPERTIES_MAX]);
