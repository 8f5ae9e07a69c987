#include "survey/survey.h"

#include <stdlib.h>
#include <string.h>

/* Takes over the entry on success. */
static struct survey_item *install(struct survey *survey, struct entry *entry, struct error *err)
{
    struct key_entry key = {0};
    struct client_entry client = {0};
    if (!entry_is_valid(entry, survey->chain, err) ||
        (entry->kind == ENTRY_KEY && !key_entry_decode(&key, entry, err)) ||
        (entry->kind == ENTRY_CLIENT && !client_entry_decode(&client, entry, err)))
        return NULL;
    struct survey_item *item = table_find_or_add(&survey->items, &entry->subject, sizeof(*item));
    if (item == NULL) {
        (void)FAIL_MEMORY(err);
        return NULL;
    }
    free(item->entry);
    item->entry = entry;
    item->key = key;
    item->client = client;
    if (entry->generation > survey->highest_generation)
        survey->highest_generation = entry->generation;
    return item;
}

static bool take_item(struct survey *survey, unsigned node, struct reader *page, struct error *err)
{
    struct entry *entry = entry_parse(get_blob(page), err);
    struct span peer_epochs = get_blob(page);
    if (entry == NULL)
        return false;
    struct survey_item *item = table_find(&survey->items, &entry->subject);
    if (item == NULL || entry_beats(entry, item->entry))
        item = install(survey, entry, err);
    if (item == NULL || item->entry != entry)
        free(entry);
    if (item == NULL)
        return false;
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

void survey_forget(struct survey *survey, unsigned node)
{
    survey->node[node] = (struct page_header){0};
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

struct survey_item *survey_next(const struct survey *survey, enum entry_kind kind, size_t *at)
{
    while (*at < survey->items.count) {
        struct survey_item *item = survey->items.rows[(*at)++];
        if (item->entry->kind == kind)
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

size_t survey_count(const struct survey *survey, enum entry_kind kind)
{
    size_t count = 0;
    const struct survey_item *item = NULL;
    for (size_t at = 0; (item = survey_next(survey, kind, &at)) != NULL;)
        count += kind != ENTRY_CLIENT || survey_key_by_id(survey, &item->client.key_id) != NULL;
    return count;
}
