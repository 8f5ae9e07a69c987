/* Prometheus's text format. Label values here are names, which need no escaping. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* All samples of a metric must follow its heading. */
void put_metric_heading(struct buffer *out, const char *name, const char *type, const char *help);
void put_sample(struct buffer *out, const char *name, double value, const char *labels_format, ...)
    PRINTF_LIKE(4, 5);
/* A heading and one sample without labels. */
void put_gauge(struct buffer *out, const char *name, double value, const char *help);
