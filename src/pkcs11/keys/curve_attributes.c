#include "pkcs11/keys/curve_attributes.h"

#include <openssl/objects.h>

const CK_ATTRIBUTE_TYPE curve_secrets[] = {CKA_VALUE, CKA_CLASS};

void describe_point(struct object *object, int curve_nid, struct span point)
{
    ASN1_OCTET_STRING *string = ASN1_OCTET_STRING_new();
    if (string == NULL || !ASN1_OCTET_STRING_set(string, point.data, (int)point.len))
        object->attributes.failed = true;
    OBJECT_ADD_DER(object, CKA_EC_PARAMS, i2d_ASN1_OBJECT, OBJ_nid2obj(curve_nid));
    OBJECT_ADD_DER(object, CKA_EC_POINT, i2d_ASN1_OCTET_STRING, string);
    ASN1_OCTET_STRING_free(string);
}
