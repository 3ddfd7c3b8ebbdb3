# The stand-in lies in a folder of its own, which tests put in LD_LIBRARY_PATH. It is not installed.
# Sanitizers cannot follow its fibers, and it checks the kernel's accesses itself.
set(kernel_folder ${PROJECT_SOURCE_DIR}/backends/cuda/kernel)
add_compile_options(-fno-sanitize=all -O2 -fno-strict-aliasing)
include_directories(${PROJECT_SOURCE_DIR}/backends ${PROJECT_SOURCE_DIR}/lib
                    ${PROJECT_SOURCE_DIR}/lib/include ${CMAKE_CURRENT_BINARY_DIR})
include_directories(SYSTEM ${TUTTI_CUDA_INCLUDE})

add_library(cuda_standin SHARED driver.c memory.c streams.c gpu.c fold.c copy.c routing.c)
target_link_libraries(cuda_standin PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(nvml_standin SHARED nvml.c)
add_dependencies(cuda_standin nvml_standin)
set_target_properties(cuda_standin PROPERTIES OUTPUT_NAME cuda)
set_target_properties(nvml_standin PROPERTIES OUTPUT_NAME nvidia-ml)
set_target_properties(cuda_standin nvml_standin PROPERTIES SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/standin)

# The same library is also cuBLAS, under the name that this toolkit's has.
if(EXISTS ${TUTTI_CUDA_INCLUDE}/cublas_api.h)
  target_sources(cuda_standin PRIVATE cublas.c)
  file(STRINGS ${TUTTI_CUDA_INCLUDE}/cuda.h version REGEX "define CUDA_VERSION ")
  string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9]$" "\\1" major "${version}")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests/standin)
  file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/tests/standin/libcublas.so.${major} SYMBOLIC)
  set(standin_cublas TRUE PARENT_SCOPE)
endif()

function(add_kernel name)
  add_library(standin_${name} OBJECT kernel.c)
  target_compile_definitions(standin_${name} PRIVATE KERNEL_NAME=${name}_kernels)
  target_compile_options(standin_${name} PRIVATE -O1)
  target_link_libraries(cuda_standin PRIVATE standin_${name})
  set_property(DIRECTORY APPEND_STRING PROPERTY kernel_list " X(${name})")
endfunction()

# A copy of the kernel in which one file has one piece of text replaced.
function(plant name file sound broken)
  file(READ ${kernel_folder}/${file} text)
  string(REPLACE "${sound}" "${broken}" planted "${text}")
  if(planted STREQUAL text)
    message(FATAL_ERROR "Cannot plant ${name}: ${file} no longer has \"${sound}\"")
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}-${file})
  file(WRITE ${folder}/planted.h "${planted}")
  configure_file(${folder}/planted.h ${folder}/cuda/kernel/${file} COPYONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_folder}/${file})
  add_kernel(${name})
  target_include_directories(standin_${name} BEFORE PRIVATE ${folder})
endfunction()

add_kernel(sound)
plant(early_header control.h "q->ended = q->running;" "q->ended = q->claimed;")
plant(no_fence control.h "tt_fence(); /* before the headers */" "(void)0;")
plant(frozen_number block.h "shared->head.calls + call->ordinal"
      "(shared->launch.number ? shared->launch.number - 1 : 0) + call->ordinal")
plant(no_credit small.h "q->link->sends && !tt_has_room(q)" "false")
plant(no_drain control.h " || q->released < q->pinned" "")
plant(no_settling control.h "waits[i].settled &&" "false &&")
plant(shared_bank interpreter.h "(uint64_t)bank, 1) != 0" "(uint64_t)bank, 1) > 1")
plant(early_count interpreter.h "NEWS(shared, begun), shared->head.launches + 1)"
      "NEWS(shared, finished), shared->launch.number)")
plant(no_revocation interpreter.h "tt_store_relaxed(TT_FAR(q, revoked), 1)" "(void)0")
plant(unchecked_header small.h "q->link->phase == phase &&" "(q->link->sends ? 0 : q->link->phase) == phase &&")

get_property(kernel_list DIRECTORY PROPERTY kernel_list)
file(CONFIGURE OUTPUT planted_list.h CONTENT "#define EACH_KERNEL(X)${kernel_list}\n")
