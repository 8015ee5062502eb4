#include "dhttool/inspect/trace.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include <hivekad/text.hpp>

#include "dhttool/inspect/census.hpp"

namespace hivekad::tools {
namespace {

Map document_of(const Hop& hop) {
  Map document = {{"depth", hop.depth},
                  {"peer_id", hop.peer_id.to_string()},
                  {"node_id", hop.node_id.hex()},
                  {"shared_bits", hop.shared_bits},
                  {"asked_after", to_seconds(hop.asked_after)},
                  {"took", to_seconds(hop.took)},
                  {"records", hop.records},
                  {"new_contacts", hop.new_contacts}};
  if (hop.error) document.emplace_back("error", tools::document_of(*hop.error));
  return document;
}

}  // namespace

void show_hops(std::vector<Hop> hops, Report& report) {
  std::ranges::stable_sort(hops, {}, &Hop::asked_after);
  if (report.is_json()) {
    List documents;
    documents.reserve(hops.size());
    for (const Hop& hop : hops) documents.emplace_back(document_of(hop));
    return report.add({{"hops", std::move(documents)}});
  }
  constexpr std::string_view kRow = "{:>3}  {:>8}  {:>8}  {:>4}  {:<52}  {}\n";
  std::string table = fmt::format(kRow, "HOP", "ASKED", "TOOK", "BITS", "PEER", "ANSWER");
  for (const Hop& hop : hops) {
    table += fmt::format(kRow, hop.depth, format_round_trip(hop.asked_after),
                         format_round_trip(hop.took), hop.shared_bits, hop.peer_id.to_string(),
                         hop.error ? printable(hop.error->message)
                                   : count_of(hop.records, "record") + ", " +
                                         count_of(hop.new_contacts, "new contact"));
  }
  std::fputs(table.c_str(), stderr);
}

}  // namespace hivekad::tools
