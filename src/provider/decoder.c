/* Turns the DER of a key file into a key. OpenSSL's own decoder has removed any PEM armour. */
#include "crypto/der.h"
#include "provider/algorithms.h"

#include <openssl/core_object.h>
#include <openssl/params.h>
#include <stdlib.h>

#define KEY_FILE_MAX (1024 * 1024)

struct decoder {
    const struct provider *provider;
    const struct key_type *type;
};

static void *decoder_new(const struct provider *provider, const struct key_type *type)
{
    struct decoder *decoder = malloc(sizeof(*decoder));
    if (decoder != NULL)
        *decoder = (struct decoder){provider, type};
    return decoder;
}

static void decoder_free(void *decoder)
{
    free(decoder);
}

static int does_selection(void *provider, int selection)
{
    (void)provider;
    return selection == 0 || (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}

/* Reads until the buffer has `len` bytes or the input ends. */
static bool read_up_to(const struct provider *provider, OSSL_CORE_BIO *in, size_t len,
                       struct buffer *der, struct error *err)
{
    size_t filled = der->len;
    size_t got = 0;
    if (len <= filled)
        return true;
    if (buffer_extend(der, len - filled) == NULL)
        return FAIL_MEMORY(err);
    while (filled < len && provider->bio_read(in, der->data + filled, len - filled, &got) > 0 &&
           got > 0)
        filled += got;
    buffer_truncate(der, filled);
    return true;
}

/* Succeeds without a key if the input is for another decoder. */
static bool read_key(const struct decoder *decoder, OSSL_CORE_BIO *in, struct provider_key **key,
                     struct error *err)
{
    const struct provider *provider = decoder->provider;
    struct buffer der = {0};
    /* Every key that the host loads passes through here, so only the head of another's is read. */
    bool ok = read_up_to(provider, in, KEY_FILE_HEAD_LEN, &der, err);
    if (ok && key_file_type_of(buffer_span(&der)) == decoder->type->file_type) {
        /* Other objects may follow it in the input. */
        size_t size = der_stated_size(buffer_span(&der));
        if (size > KEY_FILE_MAX || read_up_to(provider, in, size, &der, err))
            *key = key_decode(provider, decoder->type, buffer_span(&der), err);
        ok = *key != NULL;
    }
    buffer_free(&der);
    return ok;
}

static int announce(struct provider_key *key, OSSL_CALLBACK *callback, void *argument)
{
    int object_type = OSSL_OBJECT_PKEY;
    void *reference = key;
    const OSSL_PARAM object[] = {
        OSSL_PARAM_construct_int(OSSL_OBJECT_PARAM_TYPE, &object_type),
        OSSL_PARAM_construct_utf8_string(OSSL_OBJECT_PARAM_DATA_TYPE, (char *)key->type->name, 0),
        OSSL_PARAM_construct_octet_string(OSSL_OBJECT_PARAM_REFERENCE, (void *)&reference,
                                          sizeof(reference)),
        OSSL_PARAM_END,
    };
    return callback(object, argument);
}

static int decode(void *context, OSSL_CORE_BIO *in, int selection, OSSL_CALLBACK *callback,
                  void *argument, OSSL_PASSPHRASE_CALLBACK *ask_passphrase, void *ask_argument)
{
    const struct decoder *decoder = context;
    struct provider_key *key = NULL;
    struct host_call call;
    (void)selection;
    (void)ask_passphrase;
    (void)ask_argument;

    call_begin(&call, decoder->provider);
    if (!call_end(&call, read_key(decoder, in, &key, &call.err)))
        return 0;
    int ok = key == NULL || announce(key, callback, argument);
    key_release(key);
    return ok;
}

/* Called if the host's properties rule out our keymgmt. */
static int export_object(void *decoder, const void *reference, size_t len, OSSL_CALLBACK *callback,
                         void *argument)
{
    (void)decoder;
    return key_export(key_of_reference(reference, len), OSSL_KEYMGMT_SELECT_ALL, callback,
                      argument);
}

/* OpenSSL does not tell a constructor which algorithm it serves, so each type needs its own. */
#define DEFINE_DECODER(type, ...)                                                                  \
    static void *new_##type(void *provider)                                                        \
    {                                                                                              \
        return decoder_new(provider, &key_type_##type);                                            \
    }                                                                                              \
    const OSSL_DISPATCH decoder_##type[] = {                                                       \
        DISPATCH(DECODER_NEWCTX, new_##type),                                                      \
        DISPATCH(DECODER_FREECTX, decoder_free),                                                   \
        DISPATCH(DECODER_DOES_SELECTION, does_selection),                                          \
        DISPATCH(DECODER_DECODE, decode),                                                          \
        DISPATCH(DECODER_EXPORT_OBJECT, export_object),                                            \
        DISPATCH_END,                                                                              \
    };
KEY_TYPES(DEFINE_DECODER)
