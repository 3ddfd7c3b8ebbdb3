find_program(PYTHON3 python3)
if(PYTHON3 AND NOT TUTTI_SANITIZE)
  add_test(NAME includes COMMAND ${PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/includes_test.py)
endif()
