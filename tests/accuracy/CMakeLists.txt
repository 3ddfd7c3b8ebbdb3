if(NOT TARGET tutti_sim OR NOT TARGET tutti_cli)
  return()
endif()

tutti_test(accuracy SOURCES nccl_test.c calibrate_test.c alltoall_test.c ../sim/machine.c
           ../commands/shell.c LIBRARIES tutti_calibrate tutti_host PkgConfig::JANSSON)
target_compile_definitions(test_accuracy PRIVATE TT_BIN="$<TARGET_FILE_DIR:tutti_cli>"
                           LOGS="${CMAKE_CURRENT_SOURCE_DIR}/logs")
add_dependencies(test_accuracy tutti_cli)

# The sanitizers have seen the same code above.
find_program(PYTHON3 python3)
if(PYTHON3 AND NOT TUTTI_SANITIZE)
  add_test(NAME accuracy_shipped COMMAND ${PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/published.py
           $<TARGET_FILE:tutti_cli> shipped)
  set_tests_properties(accuracy_shipped PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
