/*
 * The module's use of the combiner. All its other work is done inside the combiner's fork gate,
 * which does not nest, so these step outside it. Call them with no lock held.
 */
#pragma once

#include "pkcs11/token.h"

/* Frees the file, even on failure. */
struct combiner *nodes_join(struct key_file *file, const struct combiner_options *options,
                            struct error *err);
void nodes_leave(struct combiner *combiner);
/* Appends the result, as combiner_perform does. */
CK_RV nodes_perform(const struct token *token, const struct request *request,
                    struct buffer *result);
