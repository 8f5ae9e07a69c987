/* Leaves room for two keys and three clients. Really filling a cluster would take minutes. */
#include "survey/survey.h"

size_t __wrap_survey_count(const struct survey *survey, enum entry_kind kind);
size_t __real_survey_count(const struct survey *survey, enum entry_kind kind);

size_t __wrap_survey_count(const struct survey *survey, enum entry_kind kind)
{
    return __real_survey_count(survey, kind) +
           (kind == ENTRY_KEY ? CLUSTER_KEYS_MAX - 2 : CLUSTER_CLIENTS_MAX - 3);
}
