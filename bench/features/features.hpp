#pragma once

#include <cstddef>
#include <string>

#include <hivekad/node.hpp>

namespace hivekad::bench {

inline constexpr std::size_t kMegabyte = 1'000'000;

/// A name that this process has not used yet.
std::string new_name();
/// The same for each size, in every run.
std::string random_bytes(std::size_t size);
/// Stores 100 bytes under a new key, which is the floor of all that is built on records.
bool store_small(Node& node);

void time_codecs();
void time_records(Node& writer, Node& reader);
void time_calls(Node& server_node, Node& client_node);
void time_events(Node& sender_node, Node& receiver_node);
void time_coordination(Node& first, Node& second);
void time_models(Node& holder, Node& fetcher);

}  // namespace hivekad::bench
