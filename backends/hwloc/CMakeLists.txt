# Only the headers are needed to build. The library is opened at run time.
add_library(tutti_locality STATIC locality.c)
target_include_directories(tutti_locality PUBLIC ..)
target_link_libraries(tutti_locality PUBLIC tutti_core Threads::Threads ${CMAKE_DL_LIBS})
if(HWLOC_FOUND)
  target_include_directories(tutti_locality SYSTEM PRIVATE ${HWLOC_INCLUDE_DIRS})
  target_compile_definitions(tutti_locality PRIVATE TT_HAVE_HWLOC)
endif()
