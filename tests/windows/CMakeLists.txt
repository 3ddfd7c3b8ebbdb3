add_library(tutti_window_scenarios STATIC scenarios.c)
target_link_libraries(tutti_window_scenarios PUBLIC tutti_test_ranks)

tutti_test(windows SOURCES forgery_test.c windows_test.c
           LIBRARIES tutti_window_scenarios tutti_device_windows
                     tutti_test_faults tutti_runtime tutti_backend_list)
