#include "pkcs11/object.h"

#include "base/reader.h"
#include "pkcs11/output.h"

#include <openssl/crypto.h>
#include <string.h>

static void add(struct object *object, CK_ATTRIBUTE_TYPE type, bool is_sensitive, struct span bytes)
{
    put_u64(&object->attributes, type);
    put_u8(&object->attributes, is_sensitive);
    put_blob(&object->attributes, bytes);
}

void object_add(struct object *object, CK_ATTRIBUTE_TYPE type, struct span bytes)
{
    add(object, type, false, bytes);
}

void object_add_number(struct object *object, CK_ATTRIBUTE_TYPE type, CK_ULONG number)
{
    object_add(object, type, (struct span){(const uint8_t *)&number, sizeof(number)});
}

void object_add_flag(struct object *object, CK_ATTRIBUTE_TYPE type, bool flag)
{
    const CK_BBOOL byte = flag ? CK_TRUE : CK_FALSE;
    object_add(object, type, (struct span){&byte, sizeof(byte)});
}

void object_add_sensitive(struct object *object, CK_ATTRIBUTE_TYPE type)
{
    add(object, type, true, NO_BYTES);
}

void object_add_der(struct object *object, CK_ATTRIBUTE_TYPE type, uint8_t *der, int len)
{
    if (len > 0)
        object_add(object, type, (struct span){der, (size_t)len});
    else
        object->attributes.failed = true;
    OPENSSL_free(der);
}

static CK_RV look_up(const struct object *object, CK_ATTRIBUTE_TYPE type, struct span *bytes)
{
    struct reader in = reader_of(buffer_span(&object->attributes));
    while (reader_has_more(&in)) {
        uint64_t found = get_u64(&in);
        bool is_sensitive = get_bool(&in);
        *bytes = get_blob(&in);
        if (found == type)
            return is_sensitive ? CKR_ATTRIBUTE_SENSITIVE : CKR_OK;
    }
    return CKR_ATTRIBUTE_TYPE_INVALID;
}

bool object_find(const struct object *object, CK_ATTRIBUTE_TYPE type, struct span *bytes)
{
    return look_up(object, type, bytes) == CKR_OK;
}

CK_RV object_read(const struct object *object, CK_ATTRIBUTE *attribute)
{
    struct span bytes;
    CK_RV rv = look_up(object, attribute->type, &bytes);
    if (rv == CKR_OK && output_fits(attribute->pValue, &attribute->ulValueLen, bytes.len, &rv))
        memcpy(attribute->pValue, bytes.data, bytes.len);
    if (rv != CKR_OK)
        attribute->ulValueLen = CK_UNAVAILABLE_INFORMATION;
    return rv;
}

bool object_matches(const struct object *object, const CK_ATTRIBUTE *wanted, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct span bytes;
        if (!object_find(object, wanted[i].type, &bytes) ||
            !span_equal_var(bytes, (struct span){wanted[i].pValue, wanted[i].ulValueLen}))
            return false;
    }
    return true;
}
