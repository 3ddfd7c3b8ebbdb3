add_subdirectory(host)
add_subdirectory(hwloc)

file(GLOB system_sources CONFIGURE_DEPENDS posix/*.c bootstrap/*.c shm/*.c tcp/*.c)
add_library(tutti_backends STATIC ${system_sources})
target_link_libraries(tutti_backends PUBLIC tutti_host tutti_locality Threads::Threads)
add_subdirectory(launchers)
add_subdirectory(opencl)
add_subdirectory(ucx)

add_subdirectory(cuda)

add_library(tutti_backend_list STATIC list.c)
target_link_libraries(tutti_backend_list PUBLIC tutti_backends)

# The control thread outlives every communicator, so the library is never unloaded.
set(version_script ${PROJECT_SOURCE_DIR}/lib/api/tutti.map)
add_library(tutti SHARED $<TARGET_OBJECTS:tutti_runtime>)
add_library(Tutti::tutti ALIAS tutti)
target_link_libraries(tutti PRIVATE tutti_load_on_need tutti_backend_list)
add_dependencies(tutti tutti_toolkit_module)
target_include_directories(tutti INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>)
target_link_options(tutti PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete)
set_target_properties(tutti PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${version_script})

if(TARGET tutti_cuda)
  target_link_libraries(tutti_backend_list PUBLIC tutti_cuda)
endif()
