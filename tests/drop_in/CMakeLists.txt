file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  get_filename_component(name ${module} NAME_WE)
  string(REGEX REPLACE "^test_" "drop_in." name ${name})
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/interop/run.sh ${module})
  set_tests_properties(${name} PROPERTIES
    LABELS slow ENVIRONMENT HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin)
endforeach()
