# A plain program, because ThreadSanitizer cannot follow a fork from a threaded Criterion worker.
add_executable(test_races races.c)
set_target_properties(test_races PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(test_races PRIVATE tutti_stream_scenarios tutti_message_scenarios
                                         tutti_family_scenarios tutti_window_scenarios
                                         tutti_expert_scenarios tutti_test_sockets tutti)
foreach(transport shm tcp mixed)
  add_test(NAME races_${transport} COMMAND test_races ${transport})
  set_tests_properties(races_${transport} PROPERTIES LABELS races TIMEOUT 600
                       ENVIRONMENT TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0)
endforeach()
