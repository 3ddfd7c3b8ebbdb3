add_library(tutti_load_objects OBJECT algorithm.c forced.c topology.c tuning.c)
target_link_libraries(tutti_load_objects PRIVATE tutti_core)

# With the toolkit linked in, for programs and libtutti.a.
add_library(tutti_load STATIC $<TARGET_OBJECTS:tutti_load_objects>)
target_link_libraries(tutti_load PUBLIC tutti_toolkit)

# With the toolkit opened on first need, for libtutti.so.
add_library(tutti_load_on_need STATIC module.c $<TARGET_OBJECTS:tutti_load_objects>)
target_link_libraries(tutti_load_on_need PUBLIC tutti_core ${CMAKE_DL_LIBS})
target_compile_definitions(tutti_load_on_need PRIVATE
                           TT_TOOLKIT_FILE="tutti/$<TARGET_FILE_NAME:tutti_toolkit_module>")
