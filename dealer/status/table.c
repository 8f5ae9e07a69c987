/* The status report for people. Its first line is the verdict, as monitoring plug-ins have it. */
#include "dealer/status/json.h"

#include <stdio.h>
#include <string.h>

#define CELL_SIZE NAME_LIST_SIZE
#define COLUMNS_MAX 12

struct column {
    const char *heading;
    const char *field;
    void (*format)(const json_t *row, const json_t *value, char cell[static CELL_SIZE]);
};

static void format_plain(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    (void)row;
    if (json_is_integer(value))
        (void)snprintf(cell, CELL_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        (void)snprintf(cell, CELL_SIZE, "%s",
                       json_is_string(value) ? json_string_value(value) : "-");
}

static void format_up(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    (void)snprintf(cell, CELL_SIZE, "%s%s", json_is_true(value) ? "up" : "down",
                   json_is_true(json_object_get(row, "suspect")) ? ", suspect" : "");
}

static void format_names(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    size_t used = 0;
    (void)row;
    (void)snprintf(cell, CELL_SIZE, "-");
    for (size_t i = 0; i < json_array_size(value) && used < CELL_SIZE; i++)
        used += (size_t)snprintf(cell + used, CELL_SIZE - used, "%s%s", i > 0 ? "," : "",
                                 json_string_value(json_array_get(value, i)));
}

static void format_count(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    (void)row;
    (void)snprintf(cell, CELL_SIZE, "%zu", json_array_size(value));
}

static void format_age(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    static const struct {
        json_int_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    json_int_t age = json_integer_value(value);
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && age < 2 * units[unit].seconds)
        unit++;
    if (json_is_integer(value))
        (void)snprintf(cell, CELL_SIZE, "%" JSON_INTEGER_FORMAT "%c", age / units[unit].seconds,
                       units[unit].letter);
    else
        format_plain(row, value, cell);
}

static void format_heal(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    const json_t *known_for = json_object_get(row, "heals_known_for");
    char age[CELL_SIZE];
    char donors[CELL_SIZE];
    format_age(row, json_is_object(value) ? json_object_get(value, "age") : known_for, age);
    format_names(row, json_object_get(value, "donors"), donors);
    if (json_is_object(value))
        (void)snprintf(cell, CELL_SIZE, "%.24s ago, from %.*s", age, CELL_SIZE - 40, donors);
    else if (json_is_integer(known_for))
        (void)snprintf(cell, CELL_SIZE, "none in %.24s", age);
    else
        (void)snprintf(cell, CELL_SIZE, "unknown");
}

static void format_spare(const json_t *can, const json_t *spare, char cell[static CELL_SIZE])
{
    if (json_is_true(can))
        (void)snprintf(cell, CELL_SIZE, "yes, %" JSON_INTEGER_FORMAT " spare",
                       json_integer_value(spare));
    else
        (void)snprintf(cell, CELL_SIZE, "no");
}

static void format_signs(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    format_spare(value, json_object_get(row, "sign_survives"), cell);
}

static void format_reshares(const json_t *row, const json_t *value, char cell[static CELL_SIZE])
{
    format_spare(value, json_object_get(row, "reshare_survives"), cell);
}

/* Row 0 is the headings. */
static void fill_cell(const json_t *rows, size_t row, const struct column *column,
                      char cell[static CELL_SIZE])
{
    const json_t *object = row > 0 ? json_array_get(rows, row - 1) : NULL;
    if (object != NULL)
        column->format(object, json_object_get(object, column->field), cell);
    else
        (void)snprintf(cell, CELL_SIZE, "%s", column->heading);
}

static void print_rows(const json_t *rows, const struct column *columns, size_t count)
{
    size_t widths[COLUMNS_MAX] = {0};
    char cell[CELL_SIZE];
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        for (size_t i = 0; i + 1 < count; i++) {
            fill_cell(rows, row, &columns[i], cell);
            widths[i] = strlen(cell) + 2 > widths[i] ? strlen(cell) + 2 : widths[i];
        }
    }
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        putchar('\n');
        for (size_t i = 0; i < count; i++) {
            fill_cell(rows, row, &columns[i], cell);
            printf("%-*s", (int)widths[i], cell);
        }
    }
    putchar('\n');
}

static void print_accusations(const json_t *nodes)
{
    static const struct column columns[] = {
        {"ACCUSED", "name", format_plain},  {"BY", "accuser", format_plain},
        {"AGE", "age", format_age},         {"REPORTED BY", "reported_by", format_names},
        {"REASON", "reason", format_plain},
    };
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const json_t *accusations = json_object_get(node, "accusations");
        for (size_t n = 0; n < json_array_size(accusations); n++) {
            json_t *row = json_copy(json_array_get(accusations, n));
            (void)json_object_set(row, "name", json_object_get(node, "name"));
            (void)json_array_append_new(rows, row);
        }
    }
    if (json_array_size(rows) > 0)
        print_rows(rows, columns, COUNT_OF(columns));
    json_decref(rows);
}

void status_print_table(const json_t *report)
{
    static const struct column node_columns[] = {
        {"NODE", "name", format_plain},
        {"ADDRESS", "address", format_plain},
        {"STATE", "up", format_up},
        {"MEMORY", "protection", format_plain},
        {"LAST HEAL", "last_heal", format_heal},
    };
    static const struct column key_columns[] = {
        {"KEY", "name", format_plain},
        {"MODE", "mode", format_plain},
        {"THRESHOLD", "threshold", format_plain},
        {"EPOCH", "epoch", format_plain},
        {"AGE", "epoch_age", format_age},
        {"HOLDERS", "holders", format_names},
        {"OLDER", "stale_holders", format_names},
        {"STAGED", "staged_holders", format_names},
        {"SIGNS", "can_sign", format_signs},
        {"RESHARES", "can_reshare", format_reshares},
        {"CLIENTS", "clients", format_count},
    };
    const json_t *keys = json_object_get(report, "keys");
    const json_t *problems = json_object_get(report, "problems");
    printf("Hermes is %s\n", json_string_value(json_object_get(report, "status")));
    for (size_t i = 0; i < json_array_size(problems); i++)
        printf("  %s\n", json_string_value(json_array_get(problems, i)));
    print_rows(json_object_get(report, "nodes"), node_columns, COUNT_OF(node_columns));
    if (json_array_size(keys) > 0)
        print_rows(keys, key_columns, COUNT_OF(key_columns));
    print_accusations(json_object_get(report, "nodes"));
}
