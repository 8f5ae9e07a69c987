#include "node/config/pages.h"

#include "node/config/rights.h"
#include "node/peers/suspects.h"
#include "node/staging.h"
#include "protocol/policy_message.h"

struct page {
    struct node *node;
    struct inbound_request *call;
    struct page_header header;
    struct buffer items;
};

static struct page begin_page(struct node *node, struct inbound_request *call)
{
    struct page page = {node, call,
                        .header = {.cursor.boot = node->boot,
                                   .can_write = !node->write_failed,
                                   .date = node->now + node->date_offset,
                                   .suspects = suspects_now(node),
                                   .protection = node->protection,
                                   .keeps_history = true}};
    if (chain_version(&node->ring.chain) > 0)
        put_policy_notice(&page.items, &node->ring.chain);
    return page;
}

/* False if the page is too full for it. */
static bool add_item(struct page *page, const struct config_item *item)
{
    struct buffer epochs = {0};
    if (item == NULL || !rights_may_see(page->node, page->call, item))
        return true;
    if (page->items.len >= POLL_PAGE_SIZE) {
        page->header.more = true;
        return false;
    }
    if (item->key != NULL)
        put_own_epochs(&epochs, page->node, item->key);
    put_blob(&page->items, item->entry->encoded);
    put_nested(&page->items, &epochs);
    return true;
}

static void finish_page(struct page *page)
{
    struct buffer *reply = &page->call->reply;
    put_page_header(reply, &page->header);
    put_span(reply, buffer_span(&page->items));
    reply->failed |= page->items.failed;
    buffer_free(&page->items);
}

static const struct config_item *first_change_after(const struct keyring *ring, uint64_t position)
{
    const struct config_item *first = NULL;
    for (const struct config_item *item = TAILQ_LAST(&ring->changes, item_queue);
         item != NULL && item->changed_at > position; item = TAILQ_PREV(item, item_queue, in_order))
        first = item;
    return first;
}

bool pages_serve_poll(struct node *node, struct inbound_request *call, struct error *err)
{
    struct cursor asked;
    get_cursor(&call->message.body, &asked);
    if (!message_done(&call->message, err))
        return false;
    struct page page = begin_page(node, call);
    if (id_equal(&asked.boot, &node->boot))
        page.header.cursor = asked;
    const struct config_item *item = first_change_after(&node->ring, page.header.cursor.position);
    for (; item != NULL && add_item(&page, item); item = TAILQ_NEXT(item, in_order))
        page.header.cursor.position = item->changed_at;
    finish_page(&page);
    return true;
}

static void add_topic(struct page *page, const struct id *topic)
{
    const struct keyring *ring = &page->node->ring;
    const struct index_place *place = index_first(&ring->index, topic);
    while (place != NULL && add_item(page, place->item))
        place = LIST_NEXT(place, on_topic);
    (void)add_item(page, table_find(&ring->items, topic));
}

bool pages_serve_lookup(struct node *node, struct inbound_request *call, struct error *err)
{
    struct config_totals totals;
    struct span topics = get_blob(&call->message.body);
    reader_require(&call->message.body,
                   topics.len % ID_LEN == 0 && topics.len / ID_LEN <= LOOKUP_TOPICS_MAX);
    if (!message_done(&call->message, err) || !rights_visible_totals(node, call, &totals, err))
        return false;
    struct page page = begin_page(node, call);
    /* Without a policy a new generation must exceed all others, and a bare number could be a lie.
     */
    if (node->ring.chain.newest == NULL)
        (void)add_item(&page, node->ring.newest);
    for (struct reader in = reader_of(topics); reader_has_more(&in) && !page.header.more;) {
        struct id topic = get_id(&in);
        add_topic(&page, &topic);
    }
    put_config_totals(&call->reply, &totals);
    finish_page(&page);
    return true;
}
