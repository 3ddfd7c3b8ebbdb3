/* Opens reports in a real browser, where layout.html looks at how they came out. */
#include "asking.h"

TestSuite(browser, .init = make_folder, .fini = remove_folder);

#define FIND_BROWSER                                                                               \
    "command -v chromium || command -v chromium-browser || command -v google-chrome"

Test(browser, reports_are_laid_out_well)
{
    if (tt_shell(FIND_BROWSER).status != 0)
        cr_skip_test("there is no chromium or google-chrome on the PATH");
    tt_expect_exit(in_folder("cp toy.yaml '<b>a rather long name for a machine, which no label has "
                             "room for.yaml' && "
                             "tutti sim ./*.yaml --workload tensor-pipeline --slow "
                             "node1/nic.0=50%% --report step.html && "
                             "tutti sim toy.yaml --collective alltoall --sizes 1K,1M --algorithm "
                             "all --seeds 2 --report curves.html"),
                   0, "");
    /* It resolves no name, and so reaches nothing but these files. */
    tt_outcome seen =
        in_folder("cp '%s' . && HOME=$PWD timeout 60 \"$(" FIND_BROWSER
                  ")\" --headless --no-sandbox --disable-gpu "
                  "--disable-background-networking --disable-component-update --no-first-run "
                  "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile "
                  "--allow-file-access-from-files --dump-dom \"file://$PWD/layout.html\"",
                  LAYOUT);
    tt_expect_exit(seen, 0, "");
    cr_expect(strstr(seen.out, "<pre>Looked at 3 pages.\n</pre>"), "%s", strstr(seen.out, "<pre>"));
}
