add_library(tutti_test_faults STATIC survivors.c leftovers.c)
target_link_libraries(tutti_test_faults PUBLIC tutti_test_ranks)

tutti_test(faults
           SOURCES mismatch_test.c absence_test.c abort_test.c strays_test.c process_test.c
                   death_test.c cuts_test.c shrink_test.c nonblocking_test.c dump_test.c
                   grow_test.c
           LIBRARIES tutti_test_faults tutti)
target_compile_definitions(test_faults PRIVATE TT_GROW_EXAMPLE="$<TARGET_FILE:example_grow>")
add_dependencies(test_faults example_grow)
# These mostly sleep.
set_property(TEST faults APPEND PROPERTY ENVIRONMENT CRITERION_JOBS=4)

# Made here, because a build folder for tests/chaos would take the program's name.
if(TARGET tutti_tools)
  add_executable(chaos ../chaos/main.c ../chaos/episode.c ../chaos/worker.c ../chaos/messages.c
                       ../chaos/saboteur.c)
  set_target_properties(chaos PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(chaos PRIVATE tutti_test_faults tutti_tools tutti)
  add_test(NAME chaos COMMAND chaos --faults 24)
  set_tests_properties(chaos PROPERTIES TIMEOUT 600)
endif()
