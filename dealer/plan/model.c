#include "dealer/plan/model.h"

#include "base/node_set.h"
#include "config/file.h"
#include "dealer/import/unicode.h"

#include <jansson.h>
#include <math.h>

#define SECONDS_IN_A_YEAR (365.0L * 86400)
/* A smaller pivot, relative to the number of rows, means that the rows do not fix the model. */
#define PIVOT_MIN 1e-9
#define RESULTS_MAX (16 * FILE_MAX)

/* Every term is positive and expm1 is exact near 0, so tiny risks keep all their digits. */
long double risk_per_epoch(unsigned nodes, unsigned threshold, double tau, double theta)
{
    long double taken = -expm1l(-(long double)tau / theta);
    long double kept = expl(-(long double)tau / theta);
    long double ways = 1;
    long double risk = 0;
    for (unsigned lost = nodes; lost >= threshold; lost--) {
        risk += ways * powl(taken, lost) * powl(kept, nodes - lost);
        ways = ways * lost / (nodes - lost + 1);
    }
    return fminl(risk, 1);
}

long double risk_per_year(long double per_epoch, double tau)
{
    return -expm1l(SECONDS_IN_A_YEAR / tau * log1pl(-per_epoch));
}

static void terms_of(double nodes, double threshold, double terms[static LATENCY_TERMS])
{
    terms[0] = 1;
    terms[1] = nodes;
    terms[2] = threshold;
    terms[3] = nodes / threshold;
}

double latency_predict(const struct latency_model *model, unsigned nodes, unsigned threshold)
{
    double terms[LATENCY_TERMS];
    double sum = 0;
    terms_of(nodes, threshold, terms);
    for (size_t i = 0; i < LATENCY_TERMS; i++)
        sum += model->c[i] * terms[i];
    return sum;
}

/* The normal equations, with the right-hand side as the last column. */
struct equations {
    double row[LATENCY_TERMS][LATENCY_TERMS + 1];
};

static bool add_measurement(struct equations *equations, json_t *measurement)
{
    double terms[LATENCY_TERMS + 1];
    int nodes = 0;
    int threshold = 0;
    if (json_unpack(measurement, "{si si sF}", "nodes", &nodes, "threshold", &threshold,
                    "latency_ms", &terms[LATENCY_TERMS]) != 0 ||
        threshold < 2 || threshold > nodes || nodes > (int)MAX_NODES)
        return false;
    terms_of(nodes, threshold, terms);
    for (size_t i = 0; i < LATENCY_TERMS; i++) {
        for (size_t j = 0; j <= LATENCY_TERMS; j++)
            equations->row[i][j] += terms[i] * terms[j];
    }
    return true;
}

/* Gauss-Jordan. The matrix is symmetric and positive semidefinite, so it needs no row swaps. */
static bool solve(struct equations *equations, struct latency_model *model)
{
    double count = equations->row[0][0];
    for (size_t pivot = 0; pivot < LATENCY_TERMS; pivot++) {
        const double *by = equations->row[pivot];
        if (by[pivot] <= PIVOT_MIN * count)
            return false;
        for (size_t i = 0; i < LATENCY_TERMS; i++) {
            double factor = i != pivot ? equations->row[i][pivot] / by[pivot] : 0;
            for (size_t j = 0; j <= LATENCY_TERMS; j++)
                equations->row[i][j] -= factor * by[j];
        }
    }
    bool finite = true;
    for (size_t i = 0; i < LATENCY_TERMS; i++) {
        model->c[i] = equations->row[i][LATENCY_TERMS] / equations->row[i][i];
        finite = finite && isfinite(model->c[i]);
    }
    return finite;
}

static json_t *load_results(const char *path, struct error *err)
{
    struct buffer file = {0};
    struct buffer text = {0};
    json_error_t why;
    json_t *results = NULL;
    if (file_read_up_to(path, RESULTS_MAX, "benchmark's output", &file, err)) {
        put_as_utf8(&text, buffer_span(&file));
        results = json_loadb(text.len > 0 ? (const char *)text.data : "", text.len, 0, &why);
        if (results == NULL)
            error_set(
                err, ERROR_FILE,
                "cannot read %s as JSON: %s in line %d; write it with 'bench/run --json FILE'",
                path, why.text, why.line);
    }
    buffer_free(&file);
    buffer_free(&text);
    return results;
}

bool latency_fit(struct latency_model *model, const char *path, struct error *err)
{
    json_t *results = load_results(path, err);
    if (results == NULL)
        return false;
    struct equations equations = {0};
    const json_t *rows = json_object_get(results, "latency");
    bool ok = json_array_size(rows) > 0;
    for (size_t i = 0; ok && i < json_array_size(rows); i++)
        ok = add_measurement(&equations, json_array_get(rows, i));
    json_decref(results);
    if (!ok)
        return FAIL(err, ERROR_MALFORMED,
                    "%s has no \"latency\" list of nodes, threshold and latency_ms; write it with "
                    "'bench/run --json FILE'",
                    path);
    return solve(&equations, model) ||
           FAIL(err, ERROR_MALFORMED,
                "%s has too few different set-ups to fit four coefficients; measure more of them",
                path);
}
