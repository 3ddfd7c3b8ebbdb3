# With TUTTI_SANITIZE=fuzzer-no-link,... these are libFuzzer's programs. Otherwise they replay their
# seeds as tests.
if(NOT YAML_FOUND)
  return()
endif()

# Lists each program with its seeds, for `tools/dev fuzz`.
file(WRITE ${PROJECT_BINARY_DIR}/tests/fuzzers "")

function(tutti_fuzz name seeds)
  get_filename_component(seeds ${seeds} ABSOLUTE)
  file(APPEND ${PROJECT_BINARY_DIR}/tests/fuzzers "fuzz_${name} ${seeds}\n")
  add_executable(fuzz_${name} ${name}.c check.c)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE tutti_writers tutti_load)
  if(TUTTI_SANITIZE MATCHES fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
  endif()
  file(GLOB files CONFIGURE_DEPENDS ${seeds}/*)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${files})
endfunction()

tutti_fuzz(topology ../topology/files)
tutti_fuzz(settings settings)
tutti_fuzz(schedule ../research/files)

# The reader needs no SimGrid, which a fuzzing build leaves out.
file(GLOB workload_reader CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sim/workload/*.c)
tutti_fuzz(workload workloads)
target_sources(fuzz_workload PRIVATE ${workload_reader} ${PROJECT_SOURCE_DIR}/sim/matching.c
               ${PROJECT_SOURCE_DIR}/sim/party.c)
target_include_directories(fuzz_workload PRIVATE ${PROJECT_SOURCE_DIR})
tutti_fuzz(log ../accuracy/logs)
# The reader alone, which needs no simulator.
target_sources(fuzz_log PRIVATE ${PROJECT_SOURCE_DIR}/sim/calibrate/log.c)
target_include_directories(fuzz_log PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_log PRIVATE m)

tutti_fuzz(tuning tuning)

tutti_fuzz(bootstrap bootstrap)
target_link_libraries(fuzz_bootstrap PRIVATE tutti_backends)
foreach(replaced tt_sign tt_socket_dial tt_thread_start tt_server_wait)
  target_link_options(fuzz_bootstrap PRIVATE LINKER:--wrap=${replaced})
endforeach()
tutti_fuzz(frames frames)
target_link_libraries(fuzz_frames PRIVATE tutti_backends)
