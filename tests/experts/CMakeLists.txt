tutti_test(experts SOURCES experts_test.c ../network/observe.c
           LIBRARIES tutti_expert_scenarios tutti_test_faults tutti)
