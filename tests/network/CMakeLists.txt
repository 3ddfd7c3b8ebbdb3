tutti_test(network SOURCES observe.c cluster_test.c containers_test.c descriptors_test.c
                           interfaces_test.c
                           jobs_test.c links_test.c secrets_test.c users_test.c
           LIBRARIES tutti_test_ranks tutti)
target_include_directories(test_network PRIVATE ${PROJECT_SOURCE_DIR}/backends)

# For tests/bench/network.py.
add_executable(measure_init measure_init.c)
set_target_properties(measure_init PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(measure_init PRIVATE tutti Threads::Threads)
