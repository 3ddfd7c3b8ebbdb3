# Only the headers are needed to build. The loader is opened at run time.
find_path(TUTTI_OPENCL_HEADERS CL/cl.h)
if(NOT TUTTI_OPENCL OR NOT TUTTI_OPENCL_HEADERS)
  message(STATUS "Leaving out OpenCL: it is off, or CL/cl.h was not found "
                 "(Debian package opencl-c-headers)")
  return()
endif()

add_library(tutti_opencl_driver STATIC driver.c)
target_include_directories(tutti_opencl_driver PUBLIC ..)
target_include_directories(tutti_opencl_driver SYSTEM PUBLIC ${TUTTI_OPENCL_HEADERS})
target_compile_definitions(tutti_opencl_driver PUBLIC TT_OPENCL)
target_link_libraries(tutti_opencl_driver PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# The kernel's text, as the bytes of an array.
set(text "")
foreach(part ../arithmetic/arithmetic.h fold.cl copy.cl)
  file(READ ${part} bytes HEX)
  string(APPEND text "${bytes}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part})
endforeach()
string(REGEX REPLACE "(..)" "0x\\1,\n" text "${text}")
file(CONFIGURE OUTPUT source.inc CONTENT "${text}")

add_library(tutti_opencl STATIC blas.c buffers.c commands.c copy.c fence.c fold.c kernels.c
                                opencl.c release.c)
target_include_directories(tutti_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tutti_opencl PUBLIC tutti_opencl_driver tutti_core)
target_link_libraries(tutti_backends PUBLIC tutti_opencl)
