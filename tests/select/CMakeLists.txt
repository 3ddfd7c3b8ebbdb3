set(shipped SHIPPED="${PROJECT_SOURCE_DIR}/topologies")

tutti_test(select SOURCES hosts_test.c LIBRARIES tutti_load tutti_locality)

tutti_test(select_memory SOURCES memory_test.c LIBRARIES tutti_load)
target_compile_definitions(test_select_memory PRIVATE PLUGINS="${PROJECT_BINARY_DIR}/tests/plugins")
target_link_options(test_select_memory PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
add_dependencies(test_select_memory test_plugins)

if(YAML_FOUND)
  target_sources(test_select PRIVATE machines_test.c)
  target_compile_definitions(test_select PRIVATE ${shipped})

  tutti_test(select_runtime SOURCES runtime_test.c tuning_test.c LIBRARIES tutti_test_ranks tutti)
  target_compile_definitions(test_select_runtime PRIVATE ${shipped})
endif()

if(HWLOC_FOUND)
  target_sources(test_select PRIVATE hwloc_test.c)
  target_compile_definitions(test_select PRIVATE
                             RECORDED_HOST="${CMAKE_CURRENT_SOURCE_DIR}/host.xml")

  tutti_test(no_hwloc SOURCES no_hwloc_test.c LIBRARIES tutti_locality)
  set(broken ${CMAKE_CURRENT_BINARY_DIR}/broken)
  file(WRITE ${broken}/libhwloc.so.15 "")
  set_property(TEST no_hwloc APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${broken})
endif()

if(TARGET tutti_sim)
  target_sources(test_select PRIVATE regret.c regret_test.c)
  target_link_libraries(test_select PRIVATE tutti_sim tutti_writers)
endif()
