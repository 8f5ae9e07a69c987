/* Reading DER in place, where OpenSSL has no type for it or would copy a secret. */
#pragma once

#include "base/buffer.h"

/*
 * The size of the first DER object, by its header, even if `head` holds only part of it. If the
 * header gives no length, the size of `head`.
 */
size_t der_stated_size(struct span head);
/* Takes the next element, if it is of this class and tag. */
bool der_take(struct span *in, int class, int tag, struct span *content);
