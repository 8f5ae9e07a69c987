/* What --force owes to the file that it overwrites, and to that file's owner. */
#pragma once

#include "config/file.h"

/*
 * Passes the old file's owner on to a prepared file of the same kind, or warns. Returns whether the
 * old file holds something that could not be made again, and so must be kept aside.
 */
bool overwrite_prepare(const struct new_file *file, struct span contents);
