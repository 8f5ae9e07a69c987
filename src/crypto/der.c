#include "crypto/der.h"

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

bool der_take(struct span *in, int class, int tag, struct span *content)
{
    const uint8_t *at = in->data;
    long len = 0;
    int found_tag = 0;
    int found_class = 0;
    if (in->len == 0 ||
        (ASN1_get_object(&at, &len, &found_tag, &found_class, (long)in->len) &
         ~V_ASN1_CONSTRUCTED) != 0 ||
        found_class != class || found_tag != tag)
        return false;
    *content = (struct span){at, (size_t)len};
    *in = (struct span){at + len, in->len - (size_t)(at + len - in->data)};
    return true;
}
