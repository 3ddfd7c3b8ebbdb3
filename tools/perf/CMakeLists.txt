if(NOT TARGET tutti)
  return()
endif()

add_library(tutti_perf STATIC collectives.c measure.c member.c options.c output.c pattern.c
                              processes.c sweep.c)
target_link_libraries(tutti_perf PUBLIC tutti_adapters tutti tutti_tools Threads::Threads m)

# One program for each entry of collectives.c.
add_custom_target(perf_programs)
foreach(name all_reduce all_gather reduce_scatter broadcast reduce alltoall alltoallv gather scatter
             sendrecv)
  add_executable(${name}_perf main.c)
  target_compile_definitions(${name}_perf PRIVATE TT_PROGRAM="${name}_perf")
  target_link_libraries(${name}_perf PRIVATE tutti_perf)
  add_dependencies(perf_programs ${name}_perf)
  install(TARGETS ${name}_perf)
endforeach()

add_executable(matmul_allreduce_perf matmul.c matmul_measure.c)
add_executable(experts_perf experts.c)
foreach(program matmul_allreduce_perf experts_perf)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/backends)
  target_link_libraries(${program} PRIVATE tutti_perf)
  add_dependencies(perf_programs ${program})
  install(TARGETS ${program})
endforeach()
