hivekad_test_program(load SOURCES load.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(member SOURCES member.cpp LIBRARIES hivekad::hivekad)
hivekad_test_program(raw_peer SOURCES raw_peer.cpp LIBRARIES hivekad::net hivekad::dht)

foreach(name IN ITEMS crashes jobs networks pressure)
  add_test(NAME stress.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh -m unittest test_${name})
  set_tests_properties(stress.${name} PROPERTIES
    LABELS slow
    ENVIRONMENT HIVEKAD_BIN=${PROJECT_BINARY_DIR}/bin)
endforeach()
