/* What keys on Weierstrass and Edwards curves have in common. */
#pragma once

#include "pkcs11/object.h"

extern const CK_ATTRIBUTE_TYPE curve_secrets[];

/* The curve as an OID, and the point as a DER OCTET STRING. */
void describe_point(struct object *object, int curve_nid, struct span point);
