#include "base/table.h"

#include <stdlib.h>
#include <string.h>

/* The position of the first row that is not below `id`. */
static size_t position_of(const struct table *table, const struct id *id)
{
    size_t low = 0;
    size_t high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (id_compare_var(table->rows[middle], id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *table_find(const struct table *table, const struct id *id)
{
    size_t at = position_of(table, id);
    return at < table->count && id_compare_var(table->rows[at], id) == 0 ? table->rows[at] : NULL;
}

bool table_insert(struct table *table, void *row)
{
    if (table->count == table->capacity) {
        size_t capacity = 2 * table->capacity + 8;
        void **rows = reallocarray(table->rows, capacity, sizeof(*rows));
        if (rows == NULL)
            return false;
        table->rows = rows;
        table->capacity = capacity;
    }
    size_t at = position_of(table, row);
    memmove(&table->rows[at + 1], &table->rows[at], (table->count - at) * sizeof(*table->rows));
    table->rows[at] = row;
    table->count++;
    return true;
}

void *table_find_or_add(struct table *table, const struct id *id, size_t row_size)
{
    struct id *row = table_find(table, id);
    if (row != NULL)
        return row;
    row = calloc(1, row_size);
    if (row == NULL)
        return NULL;
    *row = *id;
    if (table_insert(table, row))
        return row;
    free(row);
    return NULL;
}

void table_remove(struct table *table, const struct id *id)
{
    if (table_find(table, id) == NULL)
        return;
    size_t at = position_of(table, id);
    table->count--;
    memmove(&table->rows[at], &table->rows[at + 1], (table->count - at) * sizeof(*table->rows));
}

void table_free(struct table *table)
{
    free(table->rows);
    *table = (struct table){0};
}
