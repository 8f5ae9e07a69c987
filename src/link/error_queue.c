#include "link/error_queue.h"

#include "base/reader.h"

#include <openssl/err.h>
#include <string.h>

static void put_string(struct buffer *out, const char *text)
{
    put_blob(out, (struct span){(const uint8_t *)text, strlen(text) + 1});
}

static const char *get_string(struct reader *in)
{
    return (const char *)get_blob(in).data;
}

struct error_queue error_queue_take(void)
{
    struct error_queue copy = {0};
    while (ERR_clear_last_mark())
        copy.marks++;
    const char *file = "";
    const char *function = "";
    const char *data = "";
    int line = 0;
    for (unsigned long code; (code = ERR_get_error_all(&file, &line, &function, &data, NULL));) {
        put_u64(&copy.errors, code);
        put_u32(&copy.errors, (uint32_t)line);
        put_string(&copy.errors, file);
        put_string(&copy.errors, function);
        put_string(&copy.errors, data);
    }
    return copy;
}

void error_queue_restore(struct error_queue *copy)
{
    struct reader in = reader_of(copy->errors.failed ? NO_BYTES : buffer_span(&copy->errors));
    if (ERR_peek_error() != 0)
        ERR_clear_error();
    while (reader_has_more(&in)) {
        unsigned long code = get_u64(&in);
        int line = (int)get_u32(&in);
        const char *file = get_string(&in);
        const char *function = get_string(&in);
        const char *data = get_string(&in);
        ERR_new();
        ERR_set_debug(file, line, function);
        ERR_set_error(ERR_GET_LIB(code), ERR_GET_REASON(code), data[0] != '\0' ? "%s" : NULL, data);
    }
    for (; copy->marks > 0; copy->marks--)
        (void)ERR_set_mark();
    buffer_free(&copy->errors);
}
