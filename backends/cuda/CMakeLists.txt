# nvcc builds only the kernel. The rest is C, and finds the driver at run time.
option(TUTTI_CUDA "Build the CUDA backend, if nvcc is found" ON)
if(NOT TUTTI_CUDA)
  return()
endif()
find_program(TUTTI_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
             PATH_SUFFIXES bin)
if(TUTTI_NVCC)
  get_filename_component(toolkit ${TUTTI_NVCC} REALPATH)
  get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
  find_path(TUTTI_CUDA_INCLUDE cudaTypedefs.h HINTS ${toolkit}/include)
endif()
if(TUTTI_CUDA_INCLUDE)
  file(STRINGS ${TUTTI_CUDA_INCLUDE}/cudaTypedefs.h is_recent REGEX cuGetProcAddress_v12000)
endif()
if(NOT is_recent)
  message(STATUS "Leaving out the CUDA backend: nvcc 12 or later was not found (the CUDA Toolkit)")
  return()
endif()

# Machine code for each architecture, and PTX for what follows them. The reports and the PTX are kept
# for the tests. Results must not depend on the device, so no multiply-add is fused.
execute_process(COMMAND ${TUTTI_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
set(architectures "")
foreach(architecture 80 90 100 120)
  if(known MATCHES "sm_${architecture}\n")
    list(APPEND architectures ${architecture})
  endif()
endforeach()
set(TUTTI_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPUs to build machine code for")

file(GLOB kernel_sources CONFIGURE_DEPENDS kernel/* ../arithmetic/*.h
     ${PROJECT_SOURCE_DIR}/lib/ports/rows.h)
add_custom_command(
  OUTPUT kernel.ptx
  COMMAND ${TUTTI_NVCC} -ptx -arch=compute_80 -fmad=false -I${PROJECT_SOURCE_DIR}/backends
          -I${PROJECT_SOURCE_DIR}/lib -I${PROJECT_SOURCE_DIR}/lib/include -o kernel.ptx
          ${CMAKE_CURRENT_SOURCE_DIR}/kernel/kernel.cu
  DEPENDS ${kernel_sources}
  COMMENT "Building the CUDA kernels")
set(cubins "")
set(images --image3=kind=ptx,sm=80,file=kernel.ptx)
foreach(architecture ${TUTTI_CUDA_ARCHITECTURES})
  set(name sm_${architecture})
  add_custom_command(
    OUTPUT ${name}.cubin
    BYPRODUCTS ${name}.txt
    COMMAND ${TUTTI_NVCC} -cubin -fmad=false -arch=${name} -Xptxas -v -o ${name}.cubin kernel.ptx
            2>${name}.txt
    DEPENDS kernel.ptx
    COMMENT "Assembling the CUDA kernels for ${name}")
  list(APPEND cubins ${name}.cubin)
  list(APPEND images --image3=kind=elf,sm=${architecture},file=${name}.cubin)
endforeach()
set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernel.fatbin)
add_custom_command(
  OUTPUT ${fatbin}
  COMMAND ${toolkit}/bin/fatbinary -64 --compress-all --create=${fatbin} ${images}
  DEPENDS kernel.ptx ${cubins})
set(TUTTI_CUDA_FATBIN "" CACHE FILEPATH "Another build's kernel.fatbin, to use instead")
if(TUTTI_CUDA_FATBIN)
  set(fatbin ${TUTTI_CUDA_FATBIN})
endif()

add_library(tutti_cuda_driver STATIC driver.c)
target_include_directories(tutti_cuda_driver PUBLIC ..)
target_include_directories(tutti_cuda_driver SYSTEM PUBLIC ${TUTTI_CUDA_INCLUDE})
target_link_libraries(tutti_cuda_driver PUBLIC tutti_core Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX driver.c$)
add_library(tutti_cuda STATIC ${sources} ${fatbin})
set_source_files_properties(image.c PROPERTIES OBJECT_DEPENDS ${fatbin}
                            COMPILE_DEFINITIONS TT_CUDA_FATBIN="${fatbin}")
target_compile_definitions(tutti_cuda INTERFACE TT_CUDA)
target_link_libraries(tutti_cuda PUBLIC tutti_cuda_driver tutti_backends)
