#pragma once

#include <vector>

#include <hivekad/value.hpp>

#include "dhttool/inspect/probe.hpp"
#include "dhttool/report.hpp"

namespace hivekad::tools {

/// A node that somebody named, and what came of calling on it.
struct Visit {
  Peer peer;
  Result<Sighting> sighting = Error{ErrorCode::timed_out, "--timeout was over"};
};

/// Calls on the contacts, many at a time. With `crawl` it goes on to all that they name, and so on.
std::vector<Visit> visit_all(Probe& probe, const std::vector<Peer>& contacts, bool crawl);

Map document_of(const Sighting& sighting);
/// As the list `name` of the document, or as a table.
void show_visits(const std::vector<Visit>& visits, const char* name, Report& report);

/// "1.2ms", and "+0.003s" or "-".
std::string format_round_trip(double seconds);
inline std::string format_round_trip(Duration round_trip) {
  return format_round_trip(to_seconds(round_trip));
}
std::string format_offset(std::optional<double> seconds);

}  // namespace hivekad::tools
