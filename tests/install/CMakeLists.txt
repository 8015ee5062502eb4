add_test(NAME install.tree COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tree.sh ${PROJECT_BINARY_DIR})
set_tests_properties(install.tree PROPERTIES LABELS slow)

add_test(NAME install.files
  COMMAND Python3::Interpreter -m unittest test_files
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(install.files PROPERTIES LABELS slow ENVIRONMENT
  "HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli;PYTHONDONTWRITEBYTECODE=1")
