/*
 * A policy's manifest: the digests of the entries that stay valid under it, in order, in pages. The
 * policy has each page's hash, so a page proves itself, whoever brings it.
 */
#pragma once

#include "config/policy.h"

#define MANIFEST_PAGE_DIGESTS ((size_t)2048)
#define MANIFEST_DIGESTS_MAX (MANIFEST_PAGES_MAX * MANIFEST_PAGE_DIGESTS)

/* Starts as {0}. A page that has not arrived is empty. */
struct manifest {
    struct buffer pages[MANIFEST_PAGES_MAX];
};

/* Sorts the digests, leaves out repeats, and puts the pages' hashes in the terms. */
MUST_USE bool manifest_build(struct manifest *manifest, struct id *digests, size_t count,
                             struct policy_terms *terms, struct error *err);
/* Refuses a page that the terms do not name. `at` may be NULL, or gets the page's number. */
MUST_USE bool manifest_take_page(struct manifest *manifest, const struct policy_terms *terms,
                                 struct span page, unsigned *at, struct error *err);
/* The number of the first page that is missing, or page_count if none is. */
unsigned manifest_first_missing(const struct manifest *manifest, const struct policy_terms *terms);
bool manifest_lists(const struct manifest *manifest, const struct id *digest);
void manifest_free(struct manifest *manifest);
