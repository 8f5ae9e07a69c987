/* Text files as Windows saves them: with a byte-order mark, and perhaps in UTF-16. */
#pragma once

#include "base/buffer.h"

/* Whether the file ends in a whole line feed. */
bool unicode_ends_line(struct span file);
/* Appends the file as UTF-8, without the mark. A file that has none stays as it is. */
void put_as_utf8(struct buffer *text, struct span file);
