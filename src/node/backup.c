#include "node/backup.h"

bool backup_serve(struct node *node, struct inbound_request *call, struct error *err)
{
    (void)node;
    (void)call;
    return FAIL(err, ERROR_UNSUPPORTED, "this version cannot do that");
}
