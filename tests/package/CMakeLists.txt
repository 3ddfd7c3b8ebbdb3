tutti_test(abi SOURCES abi_test.c LIBRARIES tutti ${CMAKE_DL_LIBS})
target_compile_definitions(test_abi PRIVATE LIBRARY="$<TARGET_SONAME_FILE:tutti>")

# Programs from outside cannot load a library that was built with a sanitizer.
find_program(PYTHON3 python3)
if(NOT PYTHON3 OR TUTTI_SANITIZE OR NOT TUTTI_IS_TOP_LEVEL)
  return()
endif()

foreach(way installed parts subproject)
  add_test(NAME package_${way}
           COMMAND ${PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/${way}.py ${PROJECT_BINARY_DIR})
  set_tests_properties(package_${way} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200
                       ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)
endforeach()
