#include "dealer/cli/overwrite.h"

#include "config/envelope.h"
#include "config/key_file.h"
#include "config/loose_pem.h"
#include "dealer/cli/armour.h"
#include "dealer/cli/output_files.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum holding {
    HOLDS_KEY_FILE = 1 << 0,
    HOLDS_CRON = 1 << 1,
    HOLDS_NODE = 1 << 2,
    HOLDS_ISSUER = 1 << 3,
    HOLDS_BACKUP = 1 << 4,
    HOLDS_PUBLIC = 1 << 5, /* a proposal or a description */
    /* An admin's or encrypted identity, a private key, a certificate, or what cannot be read. */
    HOLDS_IRREPLACEABLE = 1 << 6,
};

static unsigned holding_of_role(struct span contents)
{
    struct credentials credentials;
    struct error ignored;
    enum role role =
        role_file_unpack(contents, &credentials, &ignored) ? credentials.role : ROLE_UNKNOWN;
    credentials_free(&credentials);
    switch (role) {
    case ROLE_CRON:
        return HOLDS_CRON;
    case ROLE_NODE:
        return HOLDS_NODE;
    case ROLE_ISSUER:
        return HOLDS_ISSUER;
    default:
        return HOLDS_IRREPLACEABLE;
    }
}

static unsigned holding_of_block(const char *label, struct span contents)
{
    if (strcmp(label, ROLE_FILE_LABEL) == 0)
        return holding_of_role(contents);
    if (strncmp(label, "HERMES ", strlen("HERMES ")) == 0)
        return strcmp(label, ENCRYPTED_ROLE_LABEL) == 0 ? HOLDS_IRREPLACEABLE : HOLDS_PUBLIC;
    return key_file_type_of(contents) != KEY_FILE_FOREIGN ? HOLDS_KEY_FILE : HOLDS_IRREPLACEABLE;
}

static unsigned holdings_of(struct span text)
{
    struct reader in;
    struct error ignored;
    if (text.len > 0 && envelope_open(text, FILE_BACKUP, &in, &ignored))
        return HOLDS_BACKUP;
    struct loose_pem reader;
    unsigned holdings = loose_pem_open(&reader, text) ? 0 : HOLDS_IRREPLACEABLE;
    if (reader.der.len > 0)
        holdings |= holding_of_block("", reader.der);
    while (loose_pem_next(&reader))
        holdings |= holding_of_block(reader.block.label, buffer_span(&reader.block.der));
    loose_pem_close(&reader);
    return holdings;
}

/* Empty unless it is the file of a node in its own roster. */
static void name_node(struct span text, char name[static NAME_SIZE])
{
    struct credentials own;
    struct error ignored;
    unsigned index = role_file_decode(text, &own, &ignored)
                         ? roster_find_pin(&own.roster, &own.identity.pin)
                         : 0;
    (void)snprintf(name, NAME_SIZE, "%s", index != 0 ? own.roster.node[index].name : "");
    credentials_free(&own);
}

static bool is_of_another_node(struct span old, struct span contents)
{
    char going[NAME_SIZE];
    char coming[NAME_SIZE];
    name_node(old, going);
    name_node(contents, coming);
    return going[0] != '\0' && strcmp(going, coming) != 0;
}

/* Anybody could have put a file there, to be handed the secret that overwrites it. */
static bool is_in_public_directory(const char *path)
{
    char copy[PATH_MAX];
    struct stat status;
    (void)snprintf(copy, sizeof(copy), "%s", path);
    return stat(dirname(copy), &status) != 0 || (status.st_mode & S_IWOTH) != 0;
}

static void pass_on_owner(const struct new_file *file, const struct stat *old, bool is_same_kind)
{
    struct stat own;
    if ((is_same_kind && !is_in_public_directory(file->path) && new_file_inherit(file)) ||
        stat(file->temporary, &own) != 0)
        return;
    if (own.st_uid != old->st_uid || (own.st_gid != old->st_gid && (old->st_mode & S_IRGRP) != 0))
        output_note("warning: %s belonged to %u:%u, who cannot read the new file; chown it if "
                    "they need to",
                    file->path, old->st_uid, old->st_gid);
}

bool overwrite_prepare(const struct new_file *file, struct span contents)
{
    struct stat status;
    if (stat(file->path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    struct buffer text = {0};
    struct error ignored;
    unsigned coming = holdings_of(contents) & ~(unsigned)HOLDS_IRREPLACEABLE;
    /* Backups and proposals are far larger than secret memory. */
    size_t limit = (coming & (HOLDS_BACKUP | HOLDS_PUBLIC)) != 0 ? 8 * ARMOURED_MAX : FILE_MAX;
    unsigned going = file_read_up_to(file->path, limit, "file", &text, &ignored)
                         ? holdings_of(buffer_span(&text))
                         : HOLDS_IRREPLACEABLE;
    bool is_lost = (going & ~coming & ~(unsigned)HOLDS_PUBLIC) != 0 ||
                   (going == HOLDS_NODE && is_of_another_node(buffer_span(&text), contents));
    is_lost = is_lost && !span_equal_var(buffer_span(&text), contents);
    buffer_free(&text);
    pass_on_owner(file, &status, (going & coming) != 0);
    return is_lost;
}
