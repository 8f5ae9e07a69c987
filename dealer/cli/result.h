/*
 * What a command reports with --json. It prints its text as always, and adds fields here. With
 * --json the text goes to standard error, and the fields are one object on standard output.
 */
#pragma once

#include "config/roster.h"
#include "protocol/epoch.h"

#include <jansson.h>

/* Takes over `value`. NULL, which Jansson returns without memory, fails the command at its end. */
void result_set(const char *field, json_t *value);
/* The same for one more element of a list. */
void result_append(const char *field, json_t *value);
void result_text(const char *field, const char *text);
void result_number(const char *field, uint64_t number);
/* Prints a "warn" line, and adds it to "warnings". */
void result_warn(const struct error *warning);
/* A command that takes --ensure and succeeds has "changed": true, unless it says otherwise here. */
void result_changed(bool changed);
/* For --ensure: prints "Nothing to do: REASON.", and sets "changed" to false unless it is set. */
void result_unchanged(const char *format, ...) PRINTF_LIKE(1, 2);

/* The fields of a key that has been dealt, or was there already. */
void result_key(const char *name, const struct epoch *epoch, const struct roster *roster,
                node_set holders);

/* Unlike json_string, it accepts a path that is not UTF-8. */
json_t *json_of_text(const char *text);
json_t *json_of_nodes(const struct roster *roster, node_set nodes);

/* For main, around a command that is run with --json. `failure` is NULL after a success. */
MUST_USE bool result_begin(struct error *err);
MUST_USE bool result_end(bool is_changing, const struct error *failure);
