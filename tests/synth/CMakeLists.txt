tutti_test(tune SOURCES search_test.c ${PROJECT_SOURCE_DIR}/sim/tune/search.c LIBRARIES tutti_core)
target_include_directories(test_tune PRIVATE ${PROJECT_SOURCE_DIR})

if(NOT TARGET tutti_synth)
  return()
endif()

tutti_test(synth SOURCES synth_test.c LIBRARIES tutti_synth tutti_writers)
target_compile_definitions(test_synth PRIVATE SHIPPED="${PROJECT_SOURCE_DIR}/topologies")

if(TARGET tutti_cli)
  tutti_test(synth_command SOURCES command_test.c ../commands/shell.c ../sim/asking.c
             LIBRARIES PkgConfig::JANSSON)
  target_compile_definitions(test_synth_command PRIVATE TT_BIN="$<TARGET_FILE_DIR:tutti_cli>"
                             TOY="${PROJECT_SOURCE_DIR}/tests/sim/toy.yaml")
  add_dependencies(test_synth_command tutti_cli perf_programs)
endif()
