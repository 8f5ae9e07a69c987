#pragma once

#include "base/buffer.h"

/*
 * The size of the first DER object, by its header, even if `head` holds only part of it. If the
 * header gives no length, the size of `head`.
 */
size_t der_stated_size(struct span head);
