find_package(GTest REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
find_library(HIVEKAD_RAPIDCHECK rapidcheck REQUIRED)
include(GoogleTest)

add_library(hivekad_fatal_bugs OBJECT support/fatal_bugs.cpp)
hivekad_configure(hivekad_fatal_bugs)

# A program that serves the tests. Optimizing test code would cost more time than it saves.
function(hivekad_test_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  hivekad_configure(${target})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE hivekad_fatal_bugs ${arg_LIBRARIES})
endfunction()

# A GoogleTest program, NAME_test.
function(hivekad_test name)
  hivekad_test_program(${name}_test ${ARGN})
  target_compile_definitions(${name}_test PRIVATE HIVEKAD_VECTORS="${PROJECT_SOURCE_DIR}/tests/vectors")
  target_link_libraries(${name}_test PRIVATE GTest::gmock_main ${HIVEKAD_RAPIDCHECK})
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

foreach(folder IN ITEMS core tensor dht storage net sim node coordination averaging models cli
    hivemind stress interop fuzz)
  add_subdirectory(${folder})
endforeach()
if(HIVEKAD_INSTALL)
  add_subdirectory(install)
endif()
if(HIVEKAD_PYTHON)
  add_subdirectory(python)
  add_subdirectory(drop_in)
endif()
