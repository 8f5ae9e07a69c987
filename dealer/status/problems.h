/* The problems of a status report, for people: those that several keys share take one line. */
#pragma once

#include <jansson.h>

/* A problem of a key starts with "key NAME", and names it again only for --from-key. */
void status_print_problems(const json_t *problems);
