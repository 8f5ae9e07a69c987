#include "config/der.h"

#include <openssl/asn1.h>

size_t der_stated_size(struct span head)
{
    const uint8_t *contents = head.data;
    long len = 0;
    int tag = 0;
    int tag_class = 0;
    /* This fails if the object is longer than `head`, but still gives the length. */
    (void)ASN1_get_object(&contents, &len, &tag, &tag_class, (long)head.len);
    return len > 0 ? (size_t)(contents - head.data) + (size_t)len : head.len;
}
