add_library(tutti_commands STATIC dispatch.c output.c topologies.c words.c tune/command.c tune/table.c
            ${PROJECT_SOURCE_DIR}/sim/tune/search.c)
target_include_directories(tutti_commands PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tutti_commands PUBLIC tutti_tools tutti_writers tutti_load)

# A live job is tuned from inside the runtime.
add_executable(tutti_cli main.c simulator.c info.c run.c job.c spawn.c descendants.c topo.c
               topo_show.c tune/live.c schedule/command.c schedule/draw.c schedule/rounds.c
               schedule/subject.c schedule/verify.c)
set_target_properties(tutti_cli PROPERTIES OUTPUT_NAME tutti)
target_link_libraries(tutti_cli PRIVATE tutti_commands tutti_backend_list tutti_adapters tutti_runtime)
install(TARGETS tutti_cli)

if(NOT TARGET tutti_sim)
  target_compile_definitions(tutti_cli PRIVATE TT_NO_SIMULATOR="${TUTTI_NO_SIMULATOR}")
  return()
endif()

# `tutti` starts this program for the commands that simulate, and so needs no SimGrid itself.
add_executable(tutti_sim_cli sim/main.c sim/command.c sim/question.c sim/cases.c sim/study.c
               sim/reasons.c sim/print.c sim/rows.c sim/trace.c sim/report.c
               sim/training.c sim/plan.c sim/prediction.c
               sim/charts.c calibrate.c scene.c synth.c tune/simulated.c)
set_target_properties(tutti_sim_cli PROPERTIES OUTPUT_NAME tutti-sim)
target_link_libraries(tutti_sim_cli PRIVATE tutti_commands tutti_calibrate tutti_model tutti_synth)
add_dependencies(tutti_cli tutti_sim_cli)
install(TARGETS tutti_sim_cli)
