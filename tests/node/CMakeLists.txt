hivekad_test(node
  SOURCES
    asio_test.cpp
    lifecycle_test.cpp
    private_test.cpp
    reachability_test.cpp
    records_test.cpp
    validators_test.cpp
  LIBRARIES hivekad::hivekad)
