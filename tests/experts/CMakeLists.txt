tutti_test(experts SOURCES experts_test.c forgery_test.c ../network/observe.c
           LIBRARIES tutti_expert_scenarios tutti_test_faults tutti_runtime tutti_backend_list)

if(TARGET experts_perf)
  add_test(NAME experts_perf COMMAND tutti_cli run -n 3 $<TARGET_FILE:experts_perf> --experts 12
           --top-k 3 --hidden 50 --tokens 9 --scales 2 --skew 4 -d e4m3 -n 2)
  set_tests_properties(experts_perf PROPERTIES ENVIRONMENT TUTTI_SOCKET_IFNAME==lo)
endif()
