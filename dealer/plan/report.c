#include "dealer/plan/report.h"

#include "protocol/epoch_rules.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>

#define ASSUMPTION                                                                                 \
    "The model assumes independent attacks. Nodes that share an image, a hypervisor or an "        \
    "administrator can fall together. It counts only break-ins that end with their epoch, so "     \
    "the true risk is higher: docs/security.md lists the other ways to get a key."

struct survival {
    int signing;
    int resharing;
    int disks;
    int ecdsa; /* negative if there are too few nodes for an EC key */
};

static struct survival survival_of(const struct set_up *set_up)
{
    int nodes = (int)set_up->nodes;
    int quorum = (int)rule_quorum(set_up->nodes, set_up->threshold);
    return (struct survival){nodes - (int)set_up->threshold, nodes - quorum,
                             quorum - (int)set_up->threshold,
                             nodes - (int)scheme_nodes_to_use(&scheme_ecdsa, set_up->threshold)};
}

static void print_cell(int width, int decimals, double value)
{
    if (isnan(value))
        printf("  %*s", width, "-");
    else
        printf("  %*.*f", width, decimals, value);
}

void plan_print_table(const struct set_up *set_ups, size_t count, const struct latency_model *model)
{
    if (count > 1)
        printf("The safest set-up is %u nodes with threshold %u. The runners-up follow it.\n\n",
               set_ups[0].nodes, set_ups[0].threshold);
    printf("%64s%s\n", "", "NODES DOWN SURVIVED");
    puts("NODES  THRESHOLD  RISK/EPOCH   RISK/YEAR      COST  LATENCY MS  RSA  ECDSA  RESHARE  "
         "LOST DISKS");
    for (const struct set_up *set_up = set_ups; set_up < set_ups + count; set_up++) {
        struct survival survives = survival_of(set_up);
        printf("%5u  %9u  %10.2Le  %10.2Le", set_up->nodes, set_up->threshold,
               set_up->risk_per_epoch, set_up->risk_per_year);
        print_cell(8, 0, set_up->cost);
        print_cell(10, 1, set_up->latency);
        print_cell(3, 0, survives.signing);
        print_cell(5, 0, survives.ecdsa >= 0 ? (double)survives.ecdsa : NAN);
        printf("  %7d  %10d\n", survives.resharing, survives.disks);
    }
    puts("\nAn Ed25519 key survives as many nodes down as an RSA key.");
    if (model != NULL)
        printf("Latency is modelled as %.4g %+.4g L %+.4g K %+.4g L/K.\n", model->c[0], model->c[1],
               model->c[2], model->c[3]);
    puts(ASSUMPTION);
}

static json_t *describe(const struct set_up *set_up)
{
    struct survival survives = survival_of(set_up);
    /* clang-format off */
    return json_pack("{si si sf sf so* so* si si si so?}",
                     "nodes", (int)set_up->nodes,
                     "threshold", (int)set_up->threshold,
                     "risk_per_epoch", (double)set_up->risk_per_epoch,
                     "risk_per_year", (double)set_up->risk_per_year,
                     "cost", json_real(set_up->cost),
                     "latency_ms", json_real(set_up->latency),
                     "sign_survives", survives.signing,
                     "reshare_survives", survives.resharing,
                     "lost_disks_survived", survives.disks,
                     "ecdsa_sign_survives", survives.ecdsa >= 0 ? json_integer(survives.ecdsa) : NULL);
    /* clang-format on */
}

bool plan_print_json(const struct set_up *set_ups, size_t count, const struct latency_model *model,
                     struct error *err)
{
    json_t *plan = describe(&set_ups[0]);
    json_t *others = json_array();
    for (size_t i = 1; i < count; i++)
        (void)json_array_append_new(others, describe(&set_ups[i]));
    bool ok = json_object_set_new(plan, "runners_up", others) == 0 &&
              json_object_set_new(plan, "assumption", json_string(ASSUMPTION)) == 0 &&
              (model == NULL || json_object_set_new(plan, "latency_model",
                                                    json_pack("[ffff]", model->c[0], model->c[1],
                                                              model->c[2], model->c[3])) == 0);
    if (ok && json_dumpf(plan, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) == 0)
        putchar('\n');
    json_decref(plan);
    return ok || FAIL_MEMORY(err);
}
