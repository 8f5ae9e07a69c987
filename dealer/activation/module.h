/* Where hermes.so is. */
#pragma once

#include "dealer/cli/flags.h"

#include <limits.h>

/* Beside this program in a build tree, or in `folder` under the prefix that it was installed to. */
MUST_USE bool module_find_installed(const char *folder, const char *name,
                                    char path[static PATH_MAX]);
/* An absolute --module is taken as it is, since the configuration may be for another host. */
MUST_USE bool module_choose(const struct arguments *arguments, char path[static PATH_MAX],
                            struct error *err);
/* Fails if the modes of the module or of a directory on the way keep other users from it. */
MUST_USE bool module_check_readable(const char *path, struct error *err);
/* Refuses a module that someone other than root or the owner of `conf` could replace. */
MUST_USE bool module_check_trusted(const char *path, const char *conf, struct error *err);
