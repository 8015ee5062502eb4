# What services share: coroutines on the node's loop, and the transport under them.
hivekad_library(service PUBLIC_HEADERS_ONLY condition.cpp node_transport.cpp)
target_link_libraries(hivekad_service PUBLIC hivekad::node)
