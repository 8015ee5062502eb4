hivekad_test(node
  SOURCES
    asio_test.cpp
    async_test.cpp
    calls_test.cpp
    cancel_test.cpp
    inspect_test.cpp
    lifecycle_test.cpp
    limits_test.cpp
    private_test.cpp
    reachability_test.cpp
    records_test.cpp
    removal_test.cpp
    streams_test.cpp
    subkeys_test.cpp
    transport_test.cpp
    validators_test.cpp
    watch_test.cpp
  LIBRARIES hivekad::hivekad)
target_link_options(node_test PRIVATE LINKER:--wrap=send)
