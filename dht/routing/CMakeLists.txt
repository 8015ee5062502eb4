# Kademlia's routing table and lookup, which net's peer routing uses too. It is only headers.
add_library(hivekad_routing INTERFACE)
hivekad_private_headers(private_headers)
target_include_directories(hivekad_routing INTERFACE ${private_headers})
