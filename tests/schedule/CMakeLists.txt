tutti_test(schedule
           SOURCES algorithms_test.c builder_test.c execution_test.c forced_test.c form_test.c job.c
                   planted_test.c rehearsal.c tiling_test.c
           LIBRARIES tutti_load)
