/* The answers as a table, CSV or JSON: size by size, with the cases side by side. */
#include "cli/sim/study.h"
#include "common/report.h"
#include "toolkit/text/text.h"

#include <string.h>

void tt_study_title(const tt_study *study, char *text, size_t capacity)
{
    const tt_question *q = study->question;
    const tt_case *first = study->cases;
    bool alike = q->topologies.count == 1;
    for (size_t i = 1; i < study->ncases; i++)
        alike &= first[i].nnodes == first->nnodes && first[i].nranks == first->nranks;
    snprintf(text, capacity, "%s on ", q->workload ? q->workload : q->collective);
    if (alike)
        tt_append(text, capacity, "%d x %s, %d rank%s", first->nnodes, first->topology,
                  first->nranks, first->nranks == 1 ? "" : "s");
    for (size_t i = 0; i < q->topologies.count && !alike; i++)
        tt_append(text, capacity, "%s%s", i ? ", " : "", q->topologies.items[i]);
    if (q->model.library == TT_NCCL)
        tt_append(text, capacity, ", like NCCL");
    if (q->model.tuning)
        tt_append(text, capacity, ", with TUTTI_TUNING");
    tt_text_disarm(text);
}

static void print_table(const tt_study *study)
{
    const tt_question *q = study->question;
    bool several = study->ncases > 1;
    char title[512];
    int width = (int)strlen("case");
    for (size_t i = 0; i < study->ncases; i++)
        width = TT_MAX(width, (int)strlen(study->cases[i].label));
    tt_study_title(study, title, sizeof title);
    printf("# Simulated, not measured: %s\n#", title);
    if (several)
        printf(" %-*s %5s", width, "case", "ranks");
    if (q->workload)
        printf(" %13s", "compute (us)");
    else
        printf(" %11s  %-14s", "bytes", "algorithm");
    printf(" %12s%s %13s %12s  %s\n", "time (us)", several ? "  vs first" : "", "busbw (GB/s)",
           "bound (us)", "bottleneck (busy)");
    for (size_t row = 0; row < q->nsizes * study->ncases; row++) {
        const tt_case *c = &study->cases[row % study->ncases];
        const tt_answer *a = &c->answers[row / study->ncases];
        double first_us = study->cases->answers[row / study->ncases].time_us;
        putchar(' ');
        if (several)
            printf(" %-*s %5d", width, c->label, c->nranks);
        if (q->workload)
            printf(" %13.2f", a->compute_us);
        else
            printf(" %11zu  %-14s", a->bytes, a->algorithm);
        printf(" %12.2f", a->time_us);
        if (several)
            printf(" %8.2fx", first_us > 0 ? a->time_us / first_us : 1);
        printf(" %13.2f %12.2f  %s (%.0f%%)\n", a->busbw_gbs, a->bound_us,
               *a->bottleneck ? a->bottleneck : "none", a->load * 100);
    }
}

static json_t *make_row(const tt_study *study, const tt_case *c, const tt_answer *a)
{
    bool workload = study->question->workload;
    return json_pack("{so* so* so si si so sf sf sf so* ss? sf so*}", "case",
                     tt_json_text(study->ncases > 1 ? c->label : NULL), "bytes",
                     workload ? NULL : json_integer((json_int_t)a->bytes), "topology",
                     tt_json_text(c->topology), "nodes", c->nnodes, "ranks", c->nranks, "algorithm",
                     tt_json_text(a->algorithm), "time_us", a->time_us, "busbw_gbs", a->busbw_gbs,
                     "bound_us", a->bound_us, "compute_us",
                     workload ? json_real(a->compute_us) : NULL, "bottleneck",
                     *a->bottleneck ? a->bottleneck : NULL, "bottleneck_load", a->load, "swept",
                     tt_json_text(c->value));
}

/* The apostrophe keeps a spreadsheet from taking text for a formula. */
static void print_cell(const json_t *value)
{
    const char *text = json_string_value(value);
    if (json_is_number(value))
        printf("%.17g", json_number_value(value));
    if (!text)
        return;
    fputs(*text && strchr("=+-@ \t\r\n", *text) ? "\"'" : "\"", stdout);
    for (; *text; text++)
        printf(*text == '"' ? "\"%c" : "%c", (unsigned char)*text < ' ' ? ' ' : *text);
    putchar('"');
}

static void print_line(json_t *row, bool heading)
{
    const char *key, *comma = "";
    json_t *value;
    json_object_foreach(row, key, value)
    {
        printf("%s%s", comma, heading ? key : "");
        if (!heading)
            print_cell(value);
        comma = ",";
    }
    putchar('\n');
}

bool tt_study_print(const tt_study *study)
{
    const tt_question *q = study->question;
    if (!q->json && !q->csv) {
        print_table(study);
        return tt_flush_stdout();
    }
    json_t *rows = json_array();
    for (size_t row = 0; row < q->nsizes * study->ncases; row++) {
        const tt_case *c = &study->cases[row % study->ncases];
        if (json_array_append_new(rows, make_row(study, c, &c->answers[row / study->ncases])) !=
            0) {
            json_decref(rows);
            return tt_complain("out of memory");
        }
    }
    if (q->json)
        return tt_print_json(rows);
    print_line(json_array_get(rows, 0), true);
    for (size_t row = 0; row < json_array_size(rows); row++)
        print_line(json_array_get(rows, row), false);
    json_decref(rows);
    return tt_flush_stdout();
}
