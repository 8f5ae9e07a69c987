#include "aux-daemon/store/state_key.h"

#include "aux-daemon/store/store.h"
#include "base/secret/heap.h"
#include "crypto/hash.h"
#include "crypto/sealed_box.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A share's record stays in clear and in its place, where it outlasts a failed overwrite. */
struct sealed_parts {
    struct span record; /* empty for link keys */
    struct id check;
    struct span ciphertext;
};

static bool is_white_space(uint8_t byte)
{
    return byte == '\n' || byte == '\r' || byte == ' ' || byte == '\t';
}

/*
 * Copies a key that is text without its byte-order mark, its indentation and the blanks at its line
 * ends. Returns 0 for a binary key.
 */
static size_t tidy_text(struct span contents, uint8_t tidy[static STATE_KEY_MAX])
{
    bool is_utf16 = contents.len >= 2 && (memcmp(contents.data, "\xff\xfe", 2) == 0 ||
                                          memcmp(contents.data, "\xfe\xff", 2) == 0);
    bool is_marked = contents.len >= 3 && memcmp(contents.data, "\xef\xbb\xbf", 3) == 0;
    size_t len = 0;
    size_t last_word_end = 0;
    for (size_t i = (is_utf16 ? 2U : 0U) + (is_marked ? 3U : 0U); i < contents.len; i++) {
        uint8_t byte = contents.data[i];
        if (byte == 0 && is_utf16)
            continue;
        if (len == STATE_KEY_MAX || (!is_white_space(byte) && (byte < ' ' || byte > '~')))
            return 0;
        if (!is_white_space(byte)) {
            tidy[len++] = byte;
            last_word_end = len;
        } else if (len > 0 && tidy[len - 1] != '\n') {
            bool ends_line = byte == '\n' || byte == '\r';
            len = ends_line ? last_word_end : len;
            tidy[len++] = ends_line ? '\n' : byte;
        }
    }
    return last_word_end;
}

static bool derive(struct span contents, struct state_key *key)
{
    return hash_in_domain("hermes state key", contents, &key->secret) &&
           hash_in_domain("hermes state key check", contents, &key->check);
}

struct state_key *state_key_derive(struct span contents, struct error *err)
{
    while (contents.len > 0 && is_white_space(contents.data[contents.len - 1]))
        contents.len--;
    if (contents.len < STATE_KEY_MIN) {
        error_set(err, ERROR_ARGUMENT,
                  "it has %zu bytes, and needs at least %d; make one with 'openssl rand -hex 32'",
                  contents.len, STATE_KEY_MIN);
        return NULL;
    }
    uint8_t text[STATE_KEY_MAX];
    const struct span tidy = {text, tidy_text(contents, text)};
    struct state_key *key = heap_take(2 * sizeof(*key));
    bool was_lent = heap_lend_to_openssl(true);
    bool ok = key != NULL && derive(tidy.len >= STATE_KEY_MIN ? tidy : contents, &key[0]) &&
              derive(contents, &key[1]);
    (void)heap_lend_to_openssl(was_lent);
    wipe(text, sizeof(text));
    if (ok) {
        key[0].verbatim = &key[1];
        key[1].verbatim = NULL;
        return key;
    }
    heap_release(key);
    (void)FAIL_MEMORY(err);
    return NULL;
}

/* Not file_read, whose limit is more than the secret heap may have room for. */
static bool read_key_file(const char *path, uint8_t contents[static STATE_KEY_MAX + 1], size_t *len,
                          struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t got = fd < 0 ? -1 : 1;
    while (got > 0 && *len <= STATE_KEY_MAX) {
        got = TEMP_FAILURE_RETRY(read(fd, contents + *len, STATE_KEY_MAX + 1 - *len));
        *len += got > 0 ? (size_t)got : 0;
    }
    int cause = errno;
    if (fd >= 0)
        (void)close(fd);
    if (got < 0)
        return FAIL(err, ERROR_FILE, "%s; check the path and its permissions", strerror(cause));
    return *len <= STATE_KEY_MAX ||
           FAIL(err, ERROR_ARGUMENT, "it is larger than %d bytes; check the path", STATE_KEY_MAX);
}

struct state_key *state_key_load(const char *path, struct error *err)
{
    uint8_t contents[STATE_KEY_MAX + 1];
    size_t len = 0;
    struct state_key *key = read_key_file(path, contents, &len, err)
                                ? state_key_derive((struct span){contents, len}, err)
                                : NULL;
    wipe(contents, sizeof(contents));
    if (key == NULL)
        (void)FAIL_IN(err, "state key %s", path);
    return key;
}

const struct state_key *state_keys_find(const struct state_keys *keys, const struct id *check,
                                        struct error *err)
{
    const struct state_key *const given[] = {keys->current, keys->old};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        for (const struct state_key *key = given[i]; key != NULL; key = key->verbatim) {
            if (id_equal(&key->check, check))
                return key;
        }
    }
    if (keys->current == NULL && keys->old == NULL)
        error_set(err, ERROR_CONFLICT, "it is sealed; give its key with --state-key");
    else
        error_set(err, ERROR_CONFLICT,
                  "it is sealed with another key; give that one with --state-key or, to change "
                  "the key, with --old-state-key");
    return NULL;
}

static bool is_kind(struct span file, enum file_kind kind)
{
    return file.len >= STORE_HEADER_LEN && file.data[STORE_HEADER_LEN - 2] == kind;
}

static void put_context(struct buffer *context, const char *name, struct span record)
{
    put_text(context, name);
    put_blob(context, record);
}

bool state_file_seal(const struct state_key *key, const char *name, struct buffer *file,
                     struct error *err)
{
    struct buffer plain = {0};
    struct buffer context = {0};
    struct buffer sealed = {0};
    struct reader in = reader_of(buffer_span(file));
    put_span(&plain, get_span(&in, STORE_HEADER_LEN));
    struct span record = is_kind(buffer_span(file), FILE_STATE_SHARE) ? get_blob(&in) : NO_BYTES;
    put_span(&plain, get_rest(&in));
    put_context(&context, name, record);
    envelope_begin(&sealed, FILE_STATE_SEALED);
    put_blob(&sealed, record);
    put_id(&sealed, &key->check);
    bool ok = !file->failed && !plain.failed && !context.failed &&
              aead_seal(&key->secret, buffer_span(&context), buffer_span(&plain), &sealed);
    buffer_free(&plain);
    buffer_free(&context);
    buffer_free(file);
    *file = sealed;
    return ok || FAIL_MEMORY(err);
}

static struct sealed_parts get_parts(struct reader *in)
{
    struct sealed_parts parts = {.record = get_blob(in)};
    parts.check = get_id(in);
    parts.ciphertext = get_rest(in);
    return parts;
}

static bool decrypt(const struct state_key *key, const char *name, const struct sealed_parts *parts,
                    struct buffer *clear, struct error *err)
{
    struct buffer context = {0};
    struct buffer plain = {0};
    put_context(&context, name, parts->record);
    bool opened = aead_open(&key->secret, buffer_span(&context), parts->ciphertext, &plain);
    bool lacked_memory = context.failed || plain.failed;
    struct reader in = reader_of(buffer_span(&plain));
    put_span(clear, get_span(&in, STORE_HEADER_LEN));
    if (parts->record.len > 0)
        put_blob(clear, parts->record);
    put_span(clear, get_rest(&in));
    buffer_free(&context);
    buffer_free(&plain);
    if (lacked_memory)
        return FAIL_MEMORY(err);
    return opened ? envelope_end(clear, err)
                  : FAIL(err, ERROR_MALFORMED, "the sealed file was altered or renamed");
}

bool state_file_unseal(const struct state_keys *keys, const char *name, struct buffer *file,
                       struct error *err)
{
    struct reader in;
    if (!is_kind(buffer_span(file), FILE_STATE_SEALED))
        return true;
    if (!envelope_open(buffer_span(file), FILE_STATE_SEALED, &in, err))
        return false;
    struct sealed_parts parts = get_parts(&in);
    if (!reader_done(&in))
        return FAIL(err, ERROR_MALFORMED, "the sealed file is malformed");
    struct buffer clear = {0};
    const struct state_key *key = state_keys_find(keys, &parts.check, err);
    bool ok = key != NULL && decrypt(key, name, &parts, &clear, err);
    buffer_free(file);
    *file = clear;
    return ok;
}

bool state_file_has_key(struct span file, const struct state_key *key)
{
    if (!is_kind(file, FILE_STATE_SEALED))
        return key == NULL;
    struct reader in = reader_of(file);
    (void)get_span(&in, STORE_HEADER_LEN);
    struct sealed_parts parts = get_parts(&in);
    return key != NULL && id_equal(&parts.check, &key->check);
}
