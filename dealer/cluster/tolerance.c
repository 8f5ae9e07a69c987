#include "dealer/cluster/deal.h"
#include "protocol/epoch_rules.h"

#include <stdio.h>

static const char *nodes_word(unsigned count)
{
    return count == 1 ? "node" : "nodes";
}

void deal_print_tolerance(const struct epoch *epoch)
{
    unsigned nodes = set_size(epoch->nodes);
    unsigned to_use = scheme_nodes_to_use(epoch->scheme, epoch->threshold);
    unsigned quorum = rule_quorum(nodes, epoch->threshold);
    /* In the worst case only a quorum of the nodes holds the epoch. */
    unsigned disks = quorum - epoch->threshold;
    printf("Stealing it takes %u of the %u nodes within one epoch, or one of the other ways in "
           "docs/security.md, such as admin.pem or backups of the nodes.\n",
           epoch->threshold, nodes);
    printf("Signing survives %u %s down, and resharing survives %u %s down.\n", nodes - to_use,
           nodes_word(nodes - to_use), nodes - quorum, nodes_word(nodes - quorum));
    /* Where signing takes more nodes than the threshold, the extra ones make presignatures. */
    if (to_use > epoch->threshold && nodes == to_use)
        printf("With a node down, signing lasts only as long as the stock of presignatures, which "
               "may be empty. "
               "With %u nodes there is no such limit.\n",
               nodes + 1);
    if (epoch->scheme->is_additive)
        puts("One lost disk loses the key.");
    else
        printf("It survives %u lost disk%s at a time.\n", disks, disks == 1 ? "" : "s");
}
