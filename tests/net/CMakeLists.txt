hivekad_test(net
  SOURCES
    address_test.cpp
    gater_test.cpp
    calls_test.cpp
    host_test.cpp
    loop_test.cpp
    nat_test.cpp
    relay_test.cpp
    stream_test.cpp
    wire_test.cpp
  LIBRARIES hivekad::net Boost::headers hivekad_deps::sodium)
