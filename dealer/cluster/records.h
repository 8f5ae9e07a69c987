/* The records that the admin fetches and verifies, to see the signed entries behind an epoch. */
#pragma once

#include "dealer/cluster/session.h"
#include "protocol/epoch_record.h"

/* Fetches the records of the key's earlier deals that some reachable node still uses. */
void records_fetch_earlier_deals(struct cluster *cluster, const struct survey_item *key);
/* The lowest signed threshold among the key's last deal and those earlier deals. */
unsigned records_lowest_threshold(struct cluster *cluster, const struct survey_item *key);
/* The roster that the epoch was made under. False if no node shows it. */
MUST_USE bool records_find_roster(struct cluster *cluster, const struct survey_item *key,
                                  const struct epoch *epoch, struct roster *roster);
/* Fetches the record of every epoch that a reachable node holds. */
void records_fetch_held(struct cluster *cluster);
/* The highest generation of the present roster and of those in the nodes' records. */
uint64_t records_roster_generation(struct cluster *cluster);
void records_free(struct table *records);
