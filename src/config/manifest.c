#include "config/manifest.h"

#include "base/secret/heap.h"
#include "crypto/context.h"
#include "crypto/hash.h"

#include <stdlib.h>
#include <string.h>

static int compare_digests(const void *a, const void *b)
{
    return memcmp(a, b, ID_LEN);
}

static bool hash_page(struct span page, struct id *hash, struct error *err)
{
    return hash_in_domain("hermes manifest page", page, hash) || FAIL_OPENSSL(err, "hash");
}

/* Pages are large and public, so they take no secret memory. */
static bool keep_page(struct buffer *page, struct span bytes, struct error *err)
{
    struct heap *own = heap_enter(ORDINARY_HEAP);
    buffer_free(page);
    put_span(page, bytes);
    (void)heap_enter(own);
    return !page->failed || FAIL_MEMORY(err);
}

bool manifest_build(struct manifest *manifest, struct id *digests, size_t count,
                    struct policy_terms *terms, struct error *err)
{
    size_t distinct = 0;
    if (count > 0)
        qsort(digests, count, ID_LEN, compare_digests);
    for (size_t i = 0; i < count; i++) {
        if (distinct == 0 || compare_digests(&digests[distinct - 1], &digests[i]) != 0)
            digests[distinct++] = digests[i];
    }
    if (distinct > MANIFEST_DIGESTS_MAX)
        return FAIL(err, ERROR_BUSY, "the config has %zu entries, and a policy can list only %zu",
                    distinct, MANIFEST_DIGESTS_MAX);
    terms->page_count = 0;
    for (size_t at = 0; at < distinct; at += MANIFEST_PAGE_DIGESTS) {
        size_t rows = distinct - at < MANIFEST_PAGE_DIGESTS ? distinct - at : MANIFEST_PAGE_DIGESTS;
        struct span page = {(const uint8_t *)&digests[at], rows * ID_LEN};
        unsigned number = terms->page_count++;
        if (!hash_page(page, &terms->pages[number], err) ||
            !keep_page(&manifest->pages[number], page, err))
            return false;
    }
    return true;
}

static bool is_well_formed(struct span page)
{
    bool ok = page.len > 0 && page.len % ID_LEN == 0 && page.len <= MANIFEST_PAGE_DIGESTS * ID_LEN;
    for (size_t at = ID_LEN; ok && at < page.len; at += ID_LEN)
        ok = compare_digests(page.data + at - ID_LEN, page.data + at) < 0;
    return ok;
}

bool manifest_take_page(struct manifest *manifest, const struct policy_terms *terms,
                        struct span page, unsigned *at, struct error *err)
{
    struct id hash;
    if (!is_well_formed(page))
        return FAIL(err, ERROR_MALFORMED, "a page of a manifest is malformed");
    if (!hash_page(page, &hash, err))
        return false;
    bool is_named = false;
    for (unsigned i = 0; i < terms->page_count; i++) {
        if (!id_equal(&hash, &terms->pages[i]))
            continue;
        if (at != NULL)
            *at = i;
        if (!keep_page(&manifest->pages[i], page, err))
            return false;
        is_named = true;
    }
    return is_named || FAIL(err, ERROR_CONFLICT, "the page is not of this policy's manifest");
}

unsigned manifest_first_missing(const struct manifest *manifest, const struct policy_terms *terms)
{
    unsigned at = 0;
    while (at < terms->page_count && manifest->pages[at].len > 0)
        at++;
    return at;
}

bool manifest_lists(const struct manifest *manifest, const struct id *digest)
{
    for (size_t i = 0; i < MANIFEST_PAGES_MAX; i++) {
        const struct buffer *page = &manifest->pages[i];
        if (page->len > 0 &&
            bsearch(digest, page->data, page->len / ID_LEN, ID_LEN, compare_digests) != NULL)
            return true;
    }
    return false;
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < MANIFEST_PAGES_MAX; i++)
        buffer_free(&manifest->pages[i]);
}
