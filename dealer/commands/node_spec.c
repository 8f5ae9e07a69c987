#include "dealer/commands/node_spec.h"

#include <stdio.h>
#include <string.h>

bool node_spec_parse(const char *text, bool address_optional, struct roster_node *node,
                     struct error *err)
{
    char name[2 * NAME_SIZE];
    size_t len = strcspn(text, "=");
    if (text[len] != '=' && !address_optional)
        return FAIL(err, ERROR_ARGUMENT, "'%.80s' is not a node; write NAME=HOST:PORT", text);
    (void)snprintf(name, sizeof(name), "%.*s", (int)len, text);
    if (!name_check(name, "node", err))
        return false;
    memcpy(node->name, name, len + 1);
    if (text[len] != '=')
        return true;
    struct host_port address;
    if (!address_parse(text + len + 1, &address, err))
        return false;
    address_format(&address, node->address);
    return true;
}
