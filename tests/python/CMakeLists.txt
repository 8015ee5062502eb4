# Each module is a test of its own, so that they run side by side.
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
set(path ${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/cli)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  string(REGEX REPLACE "^test_" "python." name ${name})
  add_test(NAME ${name} COMMAND ${HIVEKAD_PYTHON} -m pytest -q -p no:cacheprovider ${module})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "PYTHONPATH=${path};HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin;HIVEKAD_CALL_PEER=$<TARGET_FILE:call_peer>")
endforeach()
