#include "node/peers/link_keys.h"

bool link_keys_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    (void)node;
    (void)call;
    return FAIL(err, ERROR_UNSUPPORTED, "this version cannot do that");
}

bool link_keys_take_reply(struct node *node, unsigned index, struct message *reply,
                          struct error *err)
{
    (void)node;
    (void)index;
    (void)reply;
    return FAIL(err, ERROR_UNSUPPORTED, "this version cannot do that");
}

bool link_keys_restore(struct node *node, struct span keys, struct error *err)
{
    (void)node;
    (void)keys;
    return FAIL(err, ERROR_UNSUPPORTED, "this version cannot do that");
}

void link_keys_tick(struct node *node)
{
    (void)node;
}

void link_keys_free(struct node *node)
{
    (void)node;
}
