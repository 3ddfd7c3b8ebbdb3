add_library(tutti_synth STATIC ways.c forest.c packing.c estimate.c paths.c routing.c synth.c)
target_link_libraries(tutti_synth PUBLIC tutti_sim)
