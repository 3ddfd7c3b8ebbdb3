# The core. No backend is on its include path.
file(GLOB core_sources CONFIGURE_DEPENDS
     base/*.c schedule/*.c algorithms/*.c verify/*.c script/*.c select/*.c engine/*.c
     topology/topology.c topology/route.c topology/text.c)
add_library(tutti_core STATIC ${core_sources})
target_include_directories(tutti_core PUBLIC . include)
target_link_libraries(tutti_core PUBLIC m PRIVATE ${CMAKE_DL_LIBS})
if(EXPAT_FOUND)
  target_link_libraries(tutti_core PRIVATE PkgConfig::EXPAT)
  target_compile_definitions(tutti_core PRIVATE TT_HAVE_EXPAT)
endif()

add_subdirectory(topology)
add_subdirectory(select/table)

# Objects, so that tests can link them with another list of backends.
file(GLOB runtime_sources CONFIGURE_DEPENDS api/*.c call/*.c comm/*.c fault/*.c fused/*.c
     launch/*.c memory/*.c messages/*.c progress/*.c)
add_library(tutti_runtime OBJECT ${runtime_sources})
target_link_libraries(tutti_runtime PUBLIC tutti_core tutti_topology_load tutti_tuning
                      Threads::Threads)
