/* An object is a list of attributes, which never changes once its token is loaded. */
#pragma once

#include "base/buffer.h"

#include <p11-kit/pkcs11.h>

/* Starts as {0}. After a failed addition `attributes.failed` is set. */
struct object {
    struct buffer attributes; /* each a type, whether it is sensitive, and a blob */
};

void object_add(struct object *object, CK_ATTRIBUTE_TYPE type, struct span bytes);
void object_add_number(struct object *object, CK_ATTRIBUTE_TYPE type, CK_ULONG number);
void object_add_flag(struct object *object, CK_ATTRIBUTE_TYPE type, bool flag);
/* An attribute that such an object has, but that cannot be read. */
void object_add_sensitive(struct object *object, CK_ATTRIBUTE_TYPE type);
/* Appends what an i2d function made, and frees it. */
void object_add_der(struct object *object, CK_ATTRIBUTE_TYPE type, uint8_t *der, int len);
#define OBJECT_ADD_DER(object, type, i2d, item)                                                    \
    do {                                                                                           \
        uint8_t *der = NULL;                                                                       \
        int der_len = i2d(item, &der);                                                             \
        object_add_der(object, type, der, der_len);                                                \
    } while (0)

/* False if it is missing or sensitive. */
bool object_find(const struct object *object, CK_ATTRIBUTE_TYPE type, struct span *bytes);
/* Answers one attribute of C_GetAttributeValue. */
CK_RV object_read(const struct object *object, CK_ATTRIBUTE *attribute);
bool object_matches(const struct object *object, const CK_ATTRIBUTE *wanted, size_t count);
