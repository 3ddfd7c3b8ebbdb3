add_library(tutti_test_support STATIC reference.c)
target_include_directories(tutti_test_support PUBLIC .. ${PROJECT_SOURCE_DIR}/lib/include)
target_link_libraries(tutti_test_support PUBLIC m)

# Calls the library, which each program links after this in the form that it tests.
add_library(tutti_test_ranks STATIC ranks.c hosts.c kinds.c trial.c property.c)
target_compile_definitions(tutti_test_ranks PRIVATE
                           TT_HOSTS_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/hosts.sh")
target_link_libraries(tutti_test_ranks PUBLIC tutti_test_support tutti_adapters tutti_core
                                              Threads::Threads)

# The CUDA suite runs these too, and is built without Criterion.
add_library(tutti_expert_scenarios STATIC ../experts/layer.c ../experts/scenarios.c)
add_library(tutti_device_windows STATIC ../windows/devices.c)
target_link_libraries(tutti_expert_scenarios PUBLIC tutti_test_ranks)
target_link_libraries(tutti_device_windows PUBLIC tutti_test_ranks)
