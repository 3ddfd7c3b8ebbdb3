add_library(tutti_family_scenarios STATIC scenarios.c)
target_link_libraries(tutti_family_scenarios PUBLIC tutti_test_ranks)

tutti_test(families SOURCES families_test.c
           LIBRARIES tutti_family_scenarios tutti_test_faults tutti)
