hivekad_test(dht
  SOURCES
    merge_test.cpp
    routing_test.cpp
    stock_test.cpp
    validators_test.cpp
    wire_test.cpp
  LIBRARIES hivekad_simulator nlohmann_json::nlohmann_json)
