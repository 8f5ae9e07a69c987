#include "base/node_set.h"
#include "dealer/commands/commands.h"
#include "dealer/plan/report.h"

#include <math.h>

#define SET_UPS_SHOWN 5
/* So that a budget of exactly 3 times 0.10 buys three nodes. */
#define ROUNDING 1e-12

/* What was not given is NAN. */
struct plan_inputs {
    double theta;
    double tau;
    double budget;
    double vm_cost;
    double max_latency;
    struct latency_model coefficients;
    const struct latency_model *model;
};

static bool read_amount(const struct arguments *arguments, enum flag flag, double *amount,
                        struct error *err)
{
    const char *text = arguments->value[flag];
    char *end = NULL;
    *amount = text != NULL ? strtod(text, &end) : NAN;
    return text == NULL || (*end == '\0' && isfinite(*amount) && *amount > 0) ||
           FAIL(err, ERROR_ARGUMENT, "--%s takes a positive number, not '%.80s'", flag_name(flag),
                text);
}

static bool read_coefficients(const char *text, struct latency_model *model, struct error *err)
{
    const char *rest = text;
    for (size_t i = 0; i < LATENCY_TERMS; i++) {
        char *end = NULL;
        model->c[i] = strtod(rest, &end);
        if (end == rest || !isfinite(model->c[i]) || *end != (i + 1 < LATENCY_TERMS ? ',' : '\0'))
            return FAIL(err, ERROR_ARGUMENT,
                        "--latency-model takes four numbers, C0,C1,C2,C3, not '%.80s'", text);
        rest = end + 1;
    }
    return true;
}

static bool check_flags(const struct arguments *arguments, struct error *err)
{
    bool rates = has_flag(arguments, FLAG_NODES) || has_flag(arguments, FLAG_THRESHOLD);
    int models = has_flag(arguments, FLAG_LATENCY_MODEL) + has_flag(arguments, FLAG_LATENCY_FROM);
    if (models > 1)
        return FAIL(err, ERROR_ARGUMENT, "give --latency-model or --latency-from, not both");
    if (rates && (has_flag(arguments, FLAG_BUDGET) || has_flag(arguments, FLAG_MAX_LATENCY)))
        return FAIL(
            err, ERROR_ARGUMENT,
            "--nodes and --threshold rate one set-up, so they take no --budget or --max-latency");
    if (rates)
        return (has_flag(arguments, FLAG_THRESHOLD) &&
                arguments->number[FLAG_THRESHOLD] <= arguments->number[FLAG_NODES]) ||
               FAIL(err, ERROR_ARGUMENT,
                    "rating a set-up needs --nodes, and a --threshold that is no higher");
    if (!has_flag(arguments, FLAG_BUDGET) || !has_flag(arguments, FLAG_VM_COST))
        return FAIL(err, ERROR_ARGUMENT,
                    "plan needs --budget and --vm-cost, or --nodes and --threshold");
    return !has_flag(arguments, FLAG_MAX_LATENCY) || models > 0 ||
           FAIL(err, ERROR_ARGUMENT, "--max-latency needs --latency-model or --latency-from");
}

static bool read_inputs(const struct arguments *arguments, struct plan_inputs *inputs,
                        struct error *err)
{
    const char *coefficients = arguments->value[FLAG_LATENCY_MODEL];
    inputs->model = coefficients != NULL || has_flag(arguments, FLAG_LATENCY_FROM)
                        ? &inputs->coefficients
                        : NULL;
    return check_flags(arguments, err) && read_amount(arguments, FLAG_THETA, &inputs->theta, err) &&
           read_amount(arguments, FLAG_TAU, &inputs->tau, err) &&
           read_amount(arguments, FLAG_BUDGET, &inputs->budget, err) &&
           read_amount(arguments, FLAG_VM_COST, &inputs->vm_cost, err) &&
           read_amount(arguments, FLAG_MAX_LATENCY, &inputs->max_latency, err) &&
           (coefficients == NULL || read_coefficients(coefficients, &inputs->coefficients, err));
}

static struct set_up rate(const struct plan_inputs *inputs, unsigned nodes, unsigned threshold)
{
    long double risk = risk_per_epoch(nodes, threshold, inputs->tau, inputs->theta);
    return (struct set_up){nodes,
                           threshold,
                           risk,
                           risk_per_year(risk, inputs->tau),
                           nodes * inputs->vm_cost,
                           inputs->model != NULL ? latency_predict(inputs->model, nodes, threshold)
                                                 : NAN};
}

/* The safest first; of two that are equally safe, the one with fewer nodes. */
static int compare_risk(const void *first, const void *second)
{
    const struct set_up *a = first;
    const struct set_up *b = second;
    if (a->risk_per_epoch != b->risk_per_epoch)
        return a->risk_per_epoch < b->risk_per_epoch ? -1 : 1;
    return a->nodes != b->nodes ? (int)a->nodes - (int)b->nodes
                                : (int)b->threshold - (int)a->threshold;
}

static bool exceeds(double value, double limit)
{
    return value > limit * (1 + ROUNDING);
}

static size_t search(const struct plan_inputs *inputs, struct set_up *fitting, struct error *err)
{
    struct set_up quickest = {.latency = INFINITY};
    size_t count = 0;
    for (unsigned nodes = 2;
         nodes <= MAX_NODES && !exceeds(nodes * inputs->vm_cost, inputs->budget); nodes++) {
        for (unsigned threshold = 2; threshold <= nodes; threshold++) {
            fitting[count] = rate(inputs, nodes, threshold);
            quickest = fitting[count].latency <= quickest.latency ? fitting[count] : quickest;
            count += !exceeds(fitting[count].latency, inputs->max_latency);
        }
    }
    qsort(fitting, count, sizeof(*fitting), compare_risk);
    if (count == 0 && quickest.nodes == 0)
        error_set(err, ERROR_ARGUMENT,
                  "no set-up fits: the budget does not buy two nodes; raise it to %g",
                  2 * inputs->vm_cost);
    else if (count == 0)
        error_set(err, ERROR_ARGUMENT,
                  "no set-up fits: the quickest within the budget, %u nodes with threshold %u, "
                  "takes %.1f ms; raise --max-latency or --budget",
                  quickest.nodes, quickest.threshold, quickest.latency);
    return count < SET_UPS_SHOWN ? count : SET_UPS_SHOWN;
}

int command_plan(const struct arguments *arguments, struct error *err)
{
    struct plan_inputs inputs;
    struct set_up set_ups[MAX_NODES * MAX_NODES];
    size_t count = 1;
    if (!read_inputs(arguments, &inputs, err))
        return EX_USAGE;
    if (has_flag(arguments, FLAG_LATENCY_FROM) &&
        !latency_fit(&inputs.coefficients, arguments->value[FLAG_LATENCY_FROM], err))
        return EXIT_FAILURE;
    if (has_flag(arguments, FLAG_NODES))
        set_ups[0] = rate(&inputs, (unsigned)arguments->number[FLAG_NODES],
                          (unsigned)arguments->number[FLAG_THRESHOLD]);
    else if ((count = search(&inputs, set_ups, err)) == 0)
        return EXIT_FAILURE;
    if (has_flag(arguments, FLAG_JSON))
        return exit_status(plan_print_json(set_ups, count, inputs.model, err));
    plan_print_table(set_ups, count, inputs.model);
    return EXIT_SUCCESS;
}
