if(NOT TARGET tutti_cuda)
  return()
endif()
add_subdirectory(standin)

add_executable(test_cuda main.c calls.c streams.c failures.c holds.c launches.c memory.c
               network.c probes.c planted.c matmul.c ../matmul/problem.c experts.c windows.c)
target_compile_definitions(test_cuda PRIVATE TT_READS_YAML=$<BOOL:${YAML_FOUND}>
                           TT_STANDIN_CUBLAS=$<BOOL:${standin_cublas}>
                           TT_SLOW_MACHINES="${PROJECT_SOURCE_DIR}/tests/matmul/slow.yaml")
target_link_libraries(test_cuda PRIVATE tutti_expert_scenarios tutti_device_windows tutti tutti_cuda_driver)
add_dependencies(test_cuda cuda_standin)
target_compile_definitions(test_cuda PRIVATE
                           TT_LENDING_SCHEDULE="${CMAKE_CURRENT_SOURCE_DIR}/lending.schedule")
get_target_property(definitions tutti_backends INTERFACE_COMPILE_DEFINITIONS)
if(CRITERION_FOUND AND "TT_UCX" IN_LIST definitions)
  target_sources(test_cuda PRIVATE ../ucx/claim.c)
  target_compile_definitions(test_cuda PRIVATE TT_SHIM="$<TARGET_SONAME_FILE:ucx_gpudirect>")
  add_dependencies(test_cuda ucx_gpudirect)
endif()
set_target_properties(test_cuda PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

set(standin LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/standin)
foreach(part calls streams failures holds launches memory network planted matmul experts windows)
  add_test(NAME cuda_${part} COMMAND test_cuda ${part})
  set_tests_properties(cuda_${part} PROPERTIES TIMEOUT 600 ENVIRONMENT ${standin})
endforeach()
include(report.cmake)
if(TARGET all_reduce_perf)
  add_test(NAME cuda_perf COMMAND tutti_cli run -n 2 $<TARGET_FILE:all_reduce_perf> --device cuda
                                  -b 8 -e 256K -f 32 -n 2 -w 1)
  add_test(NAME cuda_perf_threads COMMAND all_reduce_perf --device cuda:0 -t 2 -b 8 -e 8 -n 2 -T 20)
  set_tests_properties(cuda_perf cuda_perf_threads PROPERTIES ENVIRONMENT
                       "${standin};TUTTI_SOCKET_IFNAME==lo")
endif()

list(JOIN TUTTI_CUDA_ARCHITECTURES , architectures)
add_test(NAME cuda_compiled
         COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_BINARY_DIR}/backends/cuda
                 -DARCHITECTURES=${architectures}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/compiled.cmake)
