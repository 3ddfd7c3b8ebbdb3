find_library(TUTTI_SODIUM NAMES sodium libsodium.so.26 libsodium.so.23)
if(NOT TUTTI_SODIUM)
  message(FATAL_ERROR "Tutti needs libsodium 1.0.12 or later (Debian package libsodium-dev). "
                      "If it is in a folder of its own, name that in CMAKE_LIBRARY_PATH.")
endif()

# The core. No backend is on its include path.
file(GLOB core_sources CONFIGURE_DEPENDS
     base/*.c schedule/*.c algorithms/*.c estimate/*.c select/*.c engine/*.c topology/*.c)
add_library(tutti_core STATIC ${core_sources})
target_include_directories(tutti_core PUBLIC . include)
target_link_libraries(tutti_core PUBLIC m PRIVATE ${TUTTI_SODIUM})

add_subdirectory(toolkit)
add_subdirectory(load)

# Objects, so that tests can link them with another list of backends.
file(GLOB runtime_sources CONFIGURE_DEPENDS api/*.c call/*.c comm/*.c experts/*.c fault/*.c
     fused/*.c launch/*.c memory/*.c messages/*.c progress/*.c)
add_library(tutti_runtime OBJECT ${runtime_sources})
target_link_libraries(tutti_runtime PUBLIC tutti_load Threads::Threads)
