add_subdirectory(adapters)

add_library(tutti_utf8 STATIC common/utf8.c)
target_include_directories(tutti_utf8 PUBLIC .)

# What the commands edit and write. Tests use it without them.
add_library(tutti_writers STATIC draw/svg.c draw/diagram.c draw/topology.c save/save.c)
target_link_libraries(tutti_writers PUBLIC tutti_utf8 tutti_toolkit)
if(YAML_FOUND)
  target_sources(tutti_writers PRIVATE variant/edit.c variant/variant.c)
endif()

if(NOT JANSSON_FOUND)
  return()
endif()

add_library(tutti_tools STATIC common/args.c common/report.c common/shape.c)
target_link_libraries(tutti_tools PUBLIC tutti_utf8 tutti_core PkgConfig::JANSSON)

add_subdirectory(cli)
add_subdirectory(perf)
