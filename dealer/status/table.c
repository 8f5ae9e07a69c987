/* The status report for people. Its first line is the verdict, as monitoring tools expect. */
#include "dealer/status/json.h"
#include "dealer/status/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define COLUMNS_MAX 12

struct cell {
    char text[NAME_LIST_SIZE];
};

struct column {
    const char *heading;
    const char *field;
    struct cell (*format)(const json_t *row, const char *field);
};

static PRINTF_LIKE(1, 2) struct cell cell_of(const char *format, ...)
{
    struct cell cell;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(cell.text, sizeof(cell.text), format, args);
    va_end(args);
    return cell;
}

static struct cell format_plain(const json_t *row, const char *field)
{
    const json_t *value = json_object_get(row, field);
    if (json_is_integer(value))
        return cell_of("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return cell_of("%s", json_is_string(value) ? json_string_value(value) : "-");
}

static struct cell format_up(const json_t *row, const char *field)
{
    return cell_of("%s%s%s%s", json_is_true(json_object_get(row, field)) ? "up" : "down",
                   json_is_true(json_object_get(row, "suspect")) ? ", suspect" : "",
                   json_array_size(json_object_get(row, "link_alarms")) > 0 ? ", link alarm" : "",
                   json_array_size(json_object_get(row, "policy_forks")) > 0 ? ", policy fork"
                                                                             : "");
}

static struct cell format_names(const json_t *row, const char *field)
{
    const json_t *names = json_object_get(row, field);
    struct cell cell = {"-"};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        cell = i > 0 ? cell_of("%s,%s", cell.text, name) : cell_of("%s", name);
    }
    return cell;
}

static struct cell format_count(const json_t *row, const char *field)
{
    return cell_of("%zu", json_array_size(json_object_get(row, field)));
}

static struct cell format_age(const json_t *row, const char *field)
{
    static const json_int_t seconds[] = {86400, 3600, 60, 1};
    if (!json_is_integer(json_object_get(row, field)))
        return format_plain(row, field);
    json_int_t age = json_integer_value(json_object_get(row, field));
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(seconds) && age < 2 * seconds[unit])
        unit++;
    return cell_of("%" JSON_INTEGER_FORMAT "%c", age / seconds[unit], "dhms"[unit]);
}

static struct cell format_heal(const json_t *row, const char *field)
{
    const json_t *heal = json_object_get(row, field);
    if (json_is_object(heal))
        return cell_of("%s ago, from %s", format_age(heal, "age").text,
                       format_names(heal, "donors").text);
    if (json_is_integer(json_object_get(row, "heals_known_for")))
        return cell_of("none in %s", format_age(row, "heals_known_for").text);
    return cell_of("unknown");
}

/* For the field can_X, the number of spare nodes is in X_survives. */
static struct cell format_spare(const json_t *row, const char *field)
{
    struct cell spare = cell_of("%s_survives", field + strlen("can_"));
    if (!json_is_true(json_object_get(row, field)))
        return cell_of("no");
    return cell_of("yes, %s spare", format_plain(row, spare.text).text);
}

/* Row 0 is the headings. */
static struct cell cell_at(const json_t *rows, size_t row, const struct column *column)
{
    return row > 0 ? column->format(json_array_get(rows, row - 1), column->field)
                   : cell_of("%s", column->heading);
}

static void print_rows(const json_t *rows, const struct column *columns, size_t count)
{
    size_t widths[COLUMNS_MAX] = {0};
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        for (size_t i = 0; i + 1 < count; i++) {
            size_t width = strlen(cell_at(rows, row, &columns[i]).text) + 2;
            widths[i] = width > widths[i] ? width : widths[i];
        }
    }
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        putchar('\n');
        for (size_t i = 0; i < count; i++)
            printf("%-*s", (int)widths[i], cell_at(rows, row, &columns[i]).text);
    }
    putchar('\n');
}

static void print_stocks(const json_t *keys)
{
    static const struct column columns[] = {
        {"EC KEY", "name", format_plain},
        {"SECONDS OF STOCK WITH A NODE DOWN", "stock_seconds", format_plain},
    };
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(keys); i++) {
        if (json_is_integer(json_object_get(json_array_get(keys, i), "stock_seconds")))
            (void)json_array_append(rows, json_array_get(keys, i));
    }
    if (json_array_size(rows) > 0)
        print_rows(rows, columns, COUNT_OF(columns));
    json_decref(rows);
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
        {"POLICY", "policy_version", format_plain},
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
        {"SIGNS", "can_sign", format_spare},
        {"RESHARES", "can_reshare", format_spare},
        {"CLIENTS", "clients", format_count},
        {"ISSUER", "issuer", format_plain},
    };
    const json_t *keys = json_object_get(report, "keys");
    const json_t *problems = json_object_get(report, "problems");
    json_int_t policy = json_integer_value(json_object_get(report, "policy_version"));
    printf("Hermes is %s\n", json_string_value(json_object_get(report, "status")));
    status_print_problems(problems);
    if (policy > 0)
        printf("\nPolicy version %" JSON_INTEGER_FORMAT "\n", policy);
    /* The last column of each table is about policies, and is left out until there is one. */
    size_t omitted = policy == 0;
    print_rows(json_object_get(report, "nodes"), node_columns, COUNT_OF(node_columns) - omitted);
    if (json_array_size(keys) > 0)
        print_rows(keys, key_columns, COUNT_OF(key_columns) - omitted);
    print_stocks(keys);
    print_accusations(json_object_get(report, "nodes"));
}
