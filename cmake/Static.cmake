# libtutti.a holds one object, in which only the public names are global. A program's own names
# then cannot clash with the library's. It holds the toolkit too, since a program that links it can
# lie anywhere.

# Sorts the arguments, and all that they link, into `objects`, `archives` and `outside_flags`.
function(tutti_collect)
  foreach(item IN LISTS ARGN)
    if(NOT item OR item MATCHES "^::@" OR item IN_LIST parts)
      continue()
    endif()
    if(item MATCHES "^PkgConfig::(.*)")
      list(APPEND outside_flags ${TUTTI_${CMAKE_MATCH_1}_LDFLAGS})
    elseif(item STREQUAL "Threads::Threads")
      list(APPEND outside_flags -pthread)
    elseif(IS_ABSOLUTE ${item})
      get_filename_component(folder ${item} DIRECTORY)
      get_filename_component(name ${item} NAME)
      if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
        list(APPEND outside_flags -L${folder})
      endif()
      list(APPEND outside_flags -l:${name})
    elseif(NOT TARGET ${item})
      list(APPEND outside_flags -l${item})
    else()
      list(APPEND parts ${item})
      get_target_property(type ${item} TYPE)
      if(type STREQUAL "OBJECT_LIBRARY")
        list(APPEND objects $<TARGET_OBJECTS:${item}>)
      elseif(type STREQUAL "STATIC_LIBRARY")
        list(APPEND archives $<TARGET_FILE:${item}>)
      endif()
      get_target_property(linked ${item} LINK_LIBRARIES)
      tutti_collect(${linked})
    endif()
  endforeach()
  foreach(result parts objects archives outside_flags)
    set(${result} ${${result}} PARENT_SCOPE)
  endforeach()
endfunction()

foreach(result parts objects archives outside_flags)
  set(${result} "")
endforeach()
tutti_collect(tutti_runtime tutti_backend_list)
list(REMOVE_DUPLICATES outside_flags)

# Under link-time optimisation, GCC would otherwise leave intermediate code that objcopy cannot edit.
set(join -r -nostdlib)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  list(APPEND join -flinker-output=nolto-rel)
endif()
set(whole ${PROJECT_BINARY_DIR}/tutti.o)
add_custom_command(
  OUTPUT ${whole}
  COMMAND ${CMAKE_C_COMPILER} ${join} -o ${whole} ${objects}
          -Wl,--start-group ${archives} -Wl,--end-group
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tutti_* ${whole}
  DEPENDS ${parts} ${objects}
  COMMENT "Joining the objects of libtutti.a"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(tutti_static STATIC ${whole})
add_library(Tutti::static ALIAS tutti_static)
set_target_properties(tutti_static PROPERTIES OUTPUT_NAME tutti EXPORT_NAME static LINKER_LANGUAGE C
                      ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(tutti_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib/include>)
# Like libtutti.so, a plug-in that holds the library must never be unloaded.
set(TUTTI_STATIC_FLAGS ${outside_flags} -Wl,-z,nodelete)
target_link_libraries(tutti_static INTERFACE ${TUTTI_STATIC_FLAGS})
