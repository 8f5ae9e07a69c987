/* What status, check and a change of the roster say about files whose stored roster is old. */
#pragma once

#include "dealer/cluster/new_key_file.h"
#include "dealer/cluster/stored_rosters.h"

/* Adds stale_key_files to a status report. They are no problem of the cluster's own. */
MUST_USE bool key_files_report(struct cluster *cluster, json_t *report, struct error *err);
void key_files_print(const json_t *report);
/* On standard error, about the key files and the caller's own file that `after` would harm. */
MUST_USE bool key_files_warn(const struct cluster *cluster, const struct roster_notes *notes,
                             const struct roster *after, struct error *err);
/* For check: prints a note if the file at `path` lacks the newest nodes, or may lack them. */
void key_file_advise_update(const char *path, const struct roster *stored,
                            const struct node_check *node_check);
