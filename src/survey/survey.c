#include "survey/survey.h"

#include <stdlib.h>
#include <string.h>

/* Takes over the entry on success. */
static struct survey_item *install(struct survey *survey, struct entry *entry, struct error *err)
{
    struct key_entry key = {0};
    struct client_entry client = {0};
    struct id successor = {0};
    if (!entry_is_valid(entry, survey->chain, err) ||
        (entry->kind == ENTRY_KEY && !key_entry_decode(&key, entry, err)) ||
        (entry->kind == ENTRY_CLIENT && !client_entry_decode(&client, entry, err)))
        return NULL;
    bool ok = entry->kind != ENTRY_CLIENT || entry->origin.signer != SIGNER_FIRST_ADMIN ||
              client_subject(&client.key_id, &client.pin, &successor);
    struct survey_item *item =
        ok ? table_find_or_add(&survey->items, &entry->subject, sizeof(*item)) : NULL;
    if (item == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    free(item->entry);
    item->entry = entry;
    item->key = key;
    item->client = client;
    item->successor = successor;
    if (entry->generation > survey->highest_generation)
        survey->highest_generation = entry->generation;
    return item;
}

static bool take_notice(struct survey *survey, unsigned node, struct span entry)
{
    struct policy_head head;
    if (!policy_notice_decode(entry, &head))
        return false;
    survey->policy_version[node] = head.version;
    if (!id_equal(&head.hash, chain_hash(survey->chain)))
        survey->elsewhere |= node_bit(node);
    return true;
}

static bool take_item(struct survey *survey, unsigned node, struct reader *page, struct error *err)
{
    struct span encoded = get_blob(page);
    struct span peer_epochs = get_blob(page);
    if (take_notice(survey, node, encoded))
        return true;
    struct entry *entry = entry_parse(encoded, err);
    if (entry == NULL)
        return false;
    struct survey_item *item = table_find(&survey->items, &entry->subject);
    bool is_news =
        item == NULL ||
        (entry_outranks(entry, item->entry, survey->chain) &&
         (item->entry->kind != ENTRY_KEY || entry_fits_key(entry, &item->key, survey->chain)));
    struct survey_item *installed = is_news ? install(survey, entry, err) : NULL;
    if (is_news && installed == NULL && survey->on_skipped != NULL)
        survey->on_skipped(survey->context, entry);
    if (installed != NULL)
        item = installed;
    else
        free(entry);
    /* Around a change of policy, even an honest node reports entries that are not valid. */
    bool may_skip = survey->chain->newest != NULL || set_has(survey->elsewhere, node);
    if (is_news && installed == NULL && !(may_skip && err->code != ERROR_INTERNAL))
        return false;
    if (item == NULL)
        return true;
    free(item->reports[node]);
    item->reports[node] = peer_epochs.len > 0 ? peer_epochs_decode(peer_epochs, err) : NULL;
    return peer_epochs.len == 0 || item->reports[node] != NULL;
}

bool survey_take_page(struct survey *survey, unsigned node, struct reader *page, struct error *err)
{
    struct page_header header;
    get_page_header(page, &header);
    if (!id_equal(&header.cursor.boot, &survey->node[node].cursor.boot))
        survey_forget(survey, node);
    while (reader_has_more(page)) {
        if (!take_item(survey, node, page, err))
            return false;
    }
    survey->node[node] = header;
    return reader_done(page) || FAIL(err, ERROR_MALFORMED, "its report is malformed");
}

bool survey_take_lookup(struct survey *survey, unsigned node, struct reader *reply,
                        struct error *err)
{
    struct config_totals totals;
    get_config_totals(reply, &totals);
    if (!survey_take_page(survey, node, reply, err))
        return false;
    survey->totals[node] = totals;
    return true;
}

void survey_forget(struct survey *survey, unsigned node)
{
    survey->totals[node] = (struct config_totals){0};
    survey->node[node] = (struct page_header){0};
    survey->policy_version[node] = 0;
    survey->elsewhere &= ~node_bit(node);
    for (size_t i = 0; i < survey->items.count; i++) {
        struct survey_item *item = survey->items.rows[i];
        free(item->reports[node]);
        item->reports[node] = NULL;
    }
}

void survey_free(struct survey *survey)
{
    FOR_EACH_NODE (i, ALL_NODES)
        survey_forget(survey, i);
    for (size_t i = 0; i < survey->items.count; i++) {
        struct survey_item *item = survey->items.rows[i];
        free(item->entry);
        free(item);
    }
    table_free(&survey->items);
}

bool survey_is_superseded(const struct survey *survey, const struct survey_item *item)
{
    return item->entry->kind == ENTRY_CLIENT && !id_is_zero(&item->successor) &&
           table_find(&survey->items, &item->successor) != NULL;
}

struct survey_item *survey_next(const struct survey *survey, enum entry_kind kind, size_t *at)
{
    while (*at < survey->items.count) {
        struct survey_item *item = survey->items.rows[(*at)++];
        if (item->entry->kind == kind && !survey_is_superseded(survey, item))
            return item;
    }
    return NULL;
}

struct survey_item *survey_key_by_id(const struct survey *survey, const struct id *key_id)
{
    struct survey_item *item = table_find(&survey->items, key_id);
    return item != NULL && item->entry->kind == ENTRY_KEY ? item : NULL;
}

struct survey_item *survey_key_by_name(const struct survey *survey, const char *name)
{
    struct survey_item *found = NULL;
    struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(survey, ENTRY_KEY, &at)) != NULL;) {
        if (strcmp(item->key.name, name) == 0 &&
            (found == NULL || item->key.generation > found->key.generation))
            found = item;
    }
    return found;
}

struct survey_item *survey_next_client(const struct survey *survey, const struct id *key_id,
                                       const char *name, size_t *at)
{
    struct survey_item *item = NULL;
    while ((item = survey_next(survey, ENTRY_CLIENT, at)) != NULL) {
        if (id_compare_var(&item->client.key_id, key_id) == 0 &&
            strcmp(item->client.name, name) == 0)
            break;
    }
    return item;
}

static bool repeats_lower_node(const struct survey *survey, unsigned node)
{
    const struct config_totals *own = &survey->totals[node];
    FOR_EACH_NODE (i, ALL_NODES) {
        const struct config_totals *other = &survey->totals[i];
        if (i < node && other->keys == own->keys && other->clients == own->clients &&
            id_equal(&other->digest, &own->digest))
            return true;
    }
    return false;
}

/* Nodes that differ may have nothing in common. So no node can lower what the others report. */
static size_t bound_on_count(const struct survey *survey, enum entry_kind kind)
{
    uint64_t bound = 0;
    FOR_EACH_NODE (i, ALL_NODES) {
        if (!repeats_lower_node(survey, i))
            bound += kind == ENTRY_KEY ? survey->totals[i].keys : survey->totals[i].clients;
    }
    return bound < INT32_MAX ? (size_t)bound : INT32_MAX;
}

size_t survey_count(const struct survey *survey, enum entry_kind kind)
{
    if (survey->is_partial)
        return bound_on_count(survey, kind);
    size_t count = 0;
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(survey, kind, &at)) != NULL;)
        count += kind != ENTRY_CLIENT || survey_key_by_id(survey, &item->client.key_id) != NULL;
    return count;
}
