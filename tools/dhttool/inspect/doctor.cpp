// The doctor command.

#include <array>
#include <future>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/inspect/checkup.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

std::string_view name_of(Finding::State state) {
  constexpr std::array kNames = {"ok", "unknown", "warning", "failed"};
  return kNames.at(static_cast<std::size_t>(state));
}

void show(const Address& seed, const std::vector<Finding>& findings, Report& report) {
  if (report.is_json()) {
    List checks;
    for (const auto& [check, state, detail, advice, code] : findings) {
      Map document = {{"check", check}, {"state", name_of(state)}, {"detail", detail}};
      if (!advice.empty()) document.emplace_back("advice", advice);
      checks.emplace_back(std::move(document));
    }
    return report.add_to_list(Map{{"address", seed.text}, {"checks", std::move(checks)}});
  }
  print_line(seed.text);
  for (const auto& [check, state, detail, advice, code] : findings) {
    print_line(fmt::format("  {:<7}  {:<9}  {}", name_of(state), check, printable(detail)));
    if (!advice.empty()) print_line("  " + advice);
  }
}

struct Diagnose {
  Swarm swarm;

  Options options() { return swarm.listening_options(); }

  Result<> run(Report& report) {
    auto probe = Probe::start(swarm);
    if (!probe) return probe.error();
    const std::vector<Address>& seeds = probe->seeds;
    std::vector<std::future<std::vector<Finding>>> checkups;
    checkups.reserve(seeds.size());
    for (const Address& seed : seeds) {
      checkups.push_back(std::async(std::launch::async, check_up, std::ref(*probe), seed));
    }

    if (report.is_json()) report.begin_list("seeds");
    std::vector<Finding> failures;
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      const std::vector<Finding> findings = checkups[i].get();
      show(seeds[i], findings, report);
      if (findings.back().state == Finding::State::failed) failures.push_back(findings.back());
    }
    if (failures.empty()) return {};
    return fail(failures[0].code,
                "{} of {} cannot be joined through; the first fails at the {} check",
                failures.size(), count_of(seeds.size(), "seed"), failures[0].check);
  }
};

}  // namespace

Command doctor_command(Report& report) {
  return command_of<Diagnose>("doctor",
                              "Check each step of joining through each seed, and say what to do",
                              R"(  dhttool doctor --peer seed.example.org:4001
  dhttool doctor --peer 192.0.2.1:4001 --listen 4001 --swarm-key swarm.key)",
                              report);
}

}  // namespace hivekad::tools
