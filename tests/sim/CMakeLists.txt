if(NOT TARGET tutti_sim)
  return()
endif()

tutti_test(sim SOURCES machine.c timing_test.c data_test.c failure_test.c scale_test.c laws_test.c
                       replay_test.c ../select/drawn.c
           LIBRARIES tutti_sim tutti_writers tutti_host tutti_test_support)

if(TARGET tutti_cli)
  add_executable(recorded recorded.c)
  set_target_properties(recorded PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(recorded PRIVATE tutti)
  tutti_test(sim_asking SOURCES ../commands/shell.c asking.c command_test.c what_if_test.c
                                workload_test.c experts_test.c grid_test.c reasons_test.c browser_test.c
                                training_test.c
             LIBRARIES PkgConfig::JANSSON)
  target_compile_definitions(test_sim_asking PRIVATE TT_BIN="$<TARGET_FILE_DIR:tutti_cli>"
                             TOY="${CMAKE_CURRENT_SOURCE_DIR}/toy.yaml"
                             LAYOUT="${CMAKE_CURRENT_SOURCE_DIR}/layout.html"
                             SHIPPED="${PROJECT_SOURCE_DIR}/topologies"
                             RECORDED="$<TARGET_FILE:recorded>")
  if(ZLIB_FOUND)
    target_sources(test_sim_asking PRIVATE trace_test.c)
  endif()
  add_dependencies(test_sim_asking tutti_cli recorded)
endif()
