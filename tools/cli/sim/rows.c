/* The answers as JSON or CSV: a row for each size and case. */
#include "cli/sim/study.h"
#include "common/report.h"
#include "toolkit/text/text.h"

#include <string.h>

/* Takes over the value, which may be NULL after a failure. */
static bool set(json_t *row, const char *key, json_t *value)
{
    return json_object_set_new(row, key, value) == 0;
}

static bool add_sweeps(json_t *row, const tt_question *q, const tt_case *c)
{
    char text[4096] = "";
    for (size_t i = 0; i < q->nsweeps; i++)
        tt_append(text, sizeof text, "%s%s", i ? " " : "", c->values[i]);
    bool added = q->nsweeps == 0 || set(row, "swept", tt_json_text(text));
    for (size_t i = 0; i < q->nsweeps && q->nsweeps > 1; i++) {
        snprintf(text, sizeof text, "swept.%s", q->sweeps[i].path);
        added &= set(row, text, tt_json_text(c->values[i]));
    }
    return added;
}

static json_t *list_path(const tt_reasons *r)
{
    json_t *list = json_array();
    for (const struct tt_stretch *s = r->path; s < r->path + r->nstretches; s++) {
        json_t *item = json_pack("{so sf ss?}", "step", tt_json_text(s->name), "time_us",
                                 s->time_us, "link", *s->link ? s->link : NULL);
        if (json_array_append_new(list, item) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *list_faults(const tt_reasons *r)
{
    json_t *list = json_array();
    for (const struct tt_fault *f = r->faults; f < r->faults + r->nfaults; f++) {
        json_t *item =
            json_pack("{so sf}", "fault", tt_json_text(f->option), "cost_us", f->cost_us);
        if (json_array_append_new(list, item) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

/* A cell of CSV holds no list. */
static bool add_reasons(json_t *row, const tt_question *q, const tt_case *c)
{
    const tt_reasons *r = &c->reasons;
    double cost_us = c->answers->time_us - r->sound_us;
    bool added =
        !q->workload || set(row, "faults_us", r->nfaults ? json_real(cost_us) : json_null());
    if (q->json && q->workload)
        added &= set(row, "faults", list_faults(r));
    if (q->json && tt_has_steps(q))
        added &= set(row, "critical_path", list_path(r));
    return added;
}

static bool add_row(json_t *rows, const tt_study *study, const tt_case *c, const tt_answer *a)
{
    const tt_question *q = study->question;
    json_t *row = json_pack("{so* so* so si si so sf sf sf so* ss? sf}", "case",
                            tt_json_text(study->ncases > 1 ? c->label : NULL), "bytes",
                            q->workload ? NULL : json_integer((json_int_t)a->bytes), "topology",
                            tt_json_text(c->topology), "nodes", c->nnodes, "ranks", c->nranks,
                            "algorithm", tt_json_text(a->algorithm), "time_us", a->time_us,
                            "busbw_gbs", a->busbw_gbs, "bound_us", a->bound_us, "compute_us",
                            q->workload ? json_real(a->compute_us) : NULL, "bottleneck",
                            *a->bottleneck ? a->bottleneck : NULL, "bottleneck_load", a->load);
    if (json_array_append_new(rows, row) != 0 || !add_sweeps(row, q, c) ||
        !set(row, "estimated", json_boolean(a->estimated)))
        return false;
    if (q->nseeds &&
        !(set(row, "seed", json_integer(a->seed)) && set(row, "least_us", json_real(a->least_us)) &&
          set(row, "most_us", json_real(a->most_us))))
        return false;
    return (!q->config || tt_add_prediction(row, c)) && add_reasons(row, q, c);
}

/* The apostrophe keeps a spreadsheet from taking text for a formula. */
static void print_text(const char *text)
{
    fputs(*text && strchr("=+-@ \t\r\n", *text) ? "\"'" : "\"", stdout);
    for (; *text; text++)
        printf(*text == '"' ? "\"%c" : "%c", (unsigned char)*text < ' ' ? ' ' : *text);
    putchar('"');
}

static void print_cell(const json_t *value)
{
    if (json_is_number(value))
        printf("%.17g", json_number_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", stdout);
    else if (json_is_string(value))
        print_text(json_string_value(value));
}

static void print_line(json_t *row, bool heading)
{
    const char *key, *comma = "";
    json_t *value;
    json_object_foreach(row, key, value)
    {
        fputs(comma, stdout);
        if (!heading)
            print_cell(value);
        else if (strchr(key, '.'))
            print_text(key); /* it has the user's path */
        else
            fputs(key, stdout);
        comma = ",";
    }
    putchar('\n');
}

bool tt_study_print_rows(const tt_study *study)
{
    const tt_question *q = study->question;
    json_t *rows = json_array();
    for (size_t row = 0; row < q->nsizes * study->ncases; row++) {
        const tt_case *c = &study->cases[row % study->ncases];
        const tt_answer *a = &c->answers[row / study->ncases];
        if (!a->missing && !add_row(rows, study, c, a)) {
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
