/* A sorted array of pointers to structures whose first member is a `struct id`. */
#pragma once

#include "base/id.h"

/* Starts as {0}. It does not own the rows. */
struct table {
    void **rows;
    size_t count;
    size_t capacity;
};

void *table_find(const struct table *table, const struct id *id);
/* The row's id must be new to the table. */
MUST_USE bool table_insert(struct table *table, void *row);
/* The row with this id, or else a new one from calloc, zero but for its id. NULL on failure. */
void *table_find_or_add(struct table *table, const struct id *id, size_t row_size);
void table_remove(struct table *table, const struct id *id);
void table_free(struct table *table);
