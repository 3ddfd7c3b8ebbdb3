/* One HTML page that needs no other file, and has no script. */
#include "common/report.h"
#include "cli/sim/charts.h"
#include "draw/svg.h"
#include "draw/topology.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:#1f2733;background:#f3f5f8;max-width:1120px;"
    "margin:0 auto;padding:28px 20px}\n"
    "h1{font-size:26px;margin:0 0 6px}h2{font-size:18px;margin:0 0 10px}"
    "h3{font-size:14px;margin:14px 0 4px}\n"
    "h1,h2,code,dd{overflow-wrap:anywhere}code,.note,dt,th{color:#586474}\n"
    "p{margin:4px 0}.note,code,dt{font-size:13px}\n"
    "section{background:#fff;border:1px solid #dde2e9;border-radius:8px;padding:18px 24px;"
    "margin-top:18px;overflow-x:auto}\n"
    "svg{display:block;max-width:100%;height:auto;margin:0 auto}\n"
    "section>.chart{min-width:860px}\n"
    ".pair{display:grid;grid-template-columns:repeat(auto-fit,minmax(420px,1fr));gap:20px}\n"
    ".chart text{font-size:12px;fill:#586474}.grid{stroke:#e4e8ee}\n"
    ".chart rect{shape-rendering:crispEdges}\n"
    ".curve{fill:none;stroke-width:2}.bound{fill:none;stroke-dasharray:5 4;opacity:.7}\n"
    ".keys span{margin-right:18px;font-size:13px;display:inline-block}\n"
    ".keys i{display:inline-block;width:11px;height:11px;border-radius:2px;margin-right:6px}\n"
    "dl{display:flex;flex-wrap:wrap;gap:8px 44px;margin:0 0 18px}dd{margin:0;font-size:20px;"
    "font-weight:600}\n"
    "table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}\n"
    "th,td{text-align:right;padding:4px 12px;border-bottom:1px solid #edf0f4;white-space:nowrap}\n"
    ".keys+svg:not(.chart){margin-top:20px}\n"
    ".text{text-align:left}.share{width:30%}\n"
    ".share i{display:block;height:10px;border-radius:2px;background:#0072b2}\n"
    ".fault{border-left:3px solid #d55e00;background:#fdf3ec;padding:6px 12px;margin:0 0 10px}\n"
    "</style>\n";

static void element(FILE *file, const char *opening, const char *text, const char *closing)
{
    fputs(opening, file);
    tt_write_escaped(file, text);
    fputs(closing, file);
}

static void write_comparison(FILE *file, const tt_study *study)
{
    if (study->question->nsizes == 1) {
        fputs("<section><h2>Time</h2>\n", file);
        tt_draw_bars(file, study);
        fputs("</section>\n", file);
        return;
    }
    fputs("<section><p class=\"keys\">", file);
    for (size_t i = 0; i < study->ncases; i++)
        tt_write_key(file, tt_colour(i), study->cases[i].label);
    fputs("</p><div class=\"pair\"><div><h3>Bus bandwidth (GB/s)</h3>\n", file);
    tt_draw_curves(file, study, false);
    fputs("</div><div><h3>Time</h3>\n", file);
    tt_draw_curves(file, study, true);
    fputs("</div></div><p class=\"note\">A dashed line is the bound from the topology's cuts, "
          "which no algorithm can beat.",
          file);
    if (tt_any_estimated(study))
        fputs(" A hollow point is estimated.", file);
    fputs("</p></section>\n", file);
}

static void write_figures(FILE *file, const tt_answer *a, bool workload)
{
    fprintf(file, "<dl><div><dt>Time%s</dt><dd>%s</dd></div><div><dt>Bound</dt><dd>%s</dd></div>",
            a->estimated ? ", estimated" : "", tt_time_text(a->time_us).text,
            tt_time_text(a->bound_us).text);
    fprintf(file, "<div><dt>%s</dt>", workload ? "Compute" : "Algorithm");
    element(file, "<dd>", workload ? tt_time_text(a->compute_us).text : a->algorithm,
            "</dd></div>");
    fprintf(file,
            "<div><dt>Bus bandwidth</dt><dd>%.4g GB/s</dd></div>"
            "<div><dt>Bottleneck, busy %.0f%% of the time</dt>",
            a->busbw_gbs, a->load * 100);
    element(file, "<dd>", *a->bottleneck ? a->bottleneck : "none", "</dd></div></dl>\n");
}

static void write_reasons(FILE *file, const tt_reasons *r, double time_us)
{
    for (size_t fault = 0; fault < r->nfaults; fault++) {
        char text[400];
        tt_describe_fault(r, fault, text, sizeof text);
        element(file, "<p class=\"fault\">", text, ".</p>\n");
    }
    fputs("<h3>Critical path</h3><table>\n<tr><th class=\"text\">Steps<th>Time<th>Share<th>"
          "<th class=\"text\">Limited by\n",
          file);
    for (const struct tt_stretch *s = r->path; s < r->path + r->nstretches && time_us > 0; s++) {
        double percent = 100 * s->time_us / time_us;
        element(file, "<tr><td class=\"text\">", s->name, "");
        fprintf(file, "<td>%s<td>%.1f%%<td class=\"share\"><i style=\"width:%.1f%%\"></i>",
                tt_time_text(s->time_us).text, percent, percent);
        element(file, "<td class=\"text\">", s->link, "\n");
    }
    fputs("</table>\n", file);
}

static void write_timeline(FILE *file, const tt_question *q, const tt_case *c)
{
    const tt_timeline *timeline = c->timeline;
    if (timeline->count == 0)
        return;
    fputs("<h3>Timeline</h3>\n", file);
    tt_draw_timeline(file, c);
    if (timeline->shortened)
        fputs("<p class=\"note\">This long call is shown shortened, to the tiles that were "
              "simulated.</p>\n",
              file);
    if (!tt_has_steps(q) && c->scenario.rivals.count)
        fputs("<p class=\"note\">The timeline shows the call without the competing job.</p>\n",
              file);
    if (timeline->full)
        fprintf(file, "<p class=\"note\">Only the first %zu activities are shown.</p>\n",
                timeline->count);
}

static bool write_case(FILE *file, const tt_question *q, const tt_case *c)
{
    const tt_answer *a = &c->answers[q->nsizes - 1];
    element(file, "<section><h2>", c->label, "");
    if (!q->workload)
        fprintf(file, " at %s", tt_size_text((double)a->bytes).text);
    fputs("</h2>\n", file);
    if (q->config)
        tt_write_prediction(file, c);
    else
        write_figures(file, a, q->workload);
    if (tt_has_steps(q))
        write_reasons(file, &c->reasons, a->time_us);
    write_timeline(file, q, c);
    tt_error error;
    if (tt_topology_draw_at(file, &c->scenario.topology, "Load on the links", c->loads, a->node,
                            &error) != TUTTI_OK)
        return tt_complain("%s", error.text);
    fputs("</section>\n", file);
    return true;
}

static void write_table(FILE *file, const tt_study *study)
{
    const tt_question *q = study->question;
    fprintf(file,
            "<section><h2>All answers</h2><table>\n<tr><th class=\"text\">Case<th>Ranks<th>%s"
            "<th class=\"text\">Algorithm<th>Time%s<th>Bound<th>Bus GB/s"
            "<th class=\"text\">Bottleneck<th>Busy\n",
            q->workload ? "Compute" : "Size", q->nseeds ? "<th>Least<th>Most" : "");
    for (size_t row = 0; row < q->nsizes * study->ncases; row++) {
        const tt_case *c = &study->cases[row % study->ncases];
        const tt_answer *a = &c->answers[row / study->ncases];
        if (a->missing)
            continue;
        element(file, "<tr><td class=\"text\">", c->label, "");
        fprintf(file, "<td>%d<td>%s", c->nranks,
                q->workload ? tt_time_text(a->compute_us).text
                            : tt_size_text((double)a->bytes).text);
        element(file, "<td class=\"text\">", a->algorithm, "");
        fprintf(file, "<td>%s%s", a->estimated ? "<em>estimated</em> " : "",
                tt_time_text(a->time_us).text);
        if (q->nseeds)
            fprintf(file, "<td>%s<td>%s", tt_time_text(a->least_us).text,
                    tt_time_text(a->most_us).text);
        fprintf(file, "<td>%s<td>%.2f", tt_time_text(a->bound_us).text, a->busbw_gbs);
        element(file, "<td class=\"text\">", a->bottleneck, "");
        fprintf(file, "<td>%.0f%%\n", a->load * 100);
    }
    fputs("</table></section>\n", file);
}

bool tt_write_report(FILE *file, const void *context)
{
    const tt_study *study = context;
    char title[512];
    tt_study_title(study, title, sizeof title);
    fputs(head, file);
    element(file, "<title>", title, "</title>\n");
    element(file, "<h1>", title, "</h1>\n");
    element(file, "<p class=\"note\">Simulated, not measured: <code>", study->question->command,
            "</code></p>\n");
    tt_write_misfits(file, study);
    write_comparison(file, study);
    for (const tt_case *c = study->cases; c < study->cases + study->ncases; c++)
        if (c->timeline && !write_case(file, study->question, c))
            return false;
    write_table(file, study);
    fputs("</html>\n", file);
    return true;
}
