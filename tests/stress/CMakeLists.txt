hivekad_test_program(load SOURCES load.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(member SOURCES member.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(raw_peer SOURCES raw_peer.cpp LIBRARIES hivekad::net hivekad::dht)

foreach(name IN ITEMS no_interfaces slow_disk)
  add_library(${name} MODULE ${name}.cpp)
  hivekad_configure(${name})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()

foreach(name IN ITEMS addresses crashes disks jobs links models networks pressure stops)
  add_test(NAME stress.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh -m unittest test_${name})
  set_tests_properties(stress.${name} PROPERTIES
    LABELS slow
    ENVIRONMENT HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin)
endforeach()
